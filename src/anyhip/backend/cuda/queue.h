// A queue: a driver stream that never waits for the host. Nothing here needs the GIL.
//
// A stream that is blocked inside the driver stalls module loads, graph instantiation and the
// streams that share its hardware channel. So the queue itself is *held* at a host call, a value
// wait, or a wait for a fence that is held back: later commands gather in a backlog, and a thread
// of the queue's own does the waiting and then issues them. With no backlog, callers issue directly.
#pragma once

#include <signal.h>

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "graph.h"

namespace anyhip::cuda {

// A word to wait for. The conditions are those of `Condition` in base/commands.py.
struct Watch {
    Address address;
    std::uint64_t value, mask;
    unsigned size, condition;

    bool met_by(std::uint64_t word) const {
        word &= mask;
        switch (condition) {
            case 0: return word >= value;
            case 1: return word == value;
            case 2: return word & value;
            default: return ~(word | value) & mask;
        }
    }
};

class Queue : public std::enable_shared_from_this<Queue> {
public:
    explicit Queue(Context& context) : context_(context) {}

    Result open(int priority) {
        Current current(context_);
        return context_.screen(
            driver.cuStreamCreateWithPriority(&stream_, stream_non_blocking, priority));
    }

    Result launch(const Kernel& kernel) {
        if (!held_) return now([&] { return issue(kernel); });
        return later([this, kernel = kernel, own = std::string(kernel.arguments, kernel.size)](
                         ) mutable {
            kernel.arguments = own.data();
            return issue(kernel);
        });
    }

    Result copy(const CopyBox& box) {
        if (on_device(box.target.address) || on_device(box.source.address)) {
            return submit([this, box] { return issue(box); });
        }
        // The driver copies between host addresses on the calling thread, after waiting.
        return after_work([this, box] { return issue(box); });
    }

    Result fill(const FillBox& box) {
        return submit([this, box] { return issue(box); });
    }

    Result write(Address address, std::uint64_t value, unsigned size) {
        return submit([this, address, value, size] {
            return size == 4 ? driver.cuStreamWriteValue32(stream_, address, value, 0)
                             : driver.cuStreamWriteValue64(stream_, address, value, 0);
        });
    }

    Result run(std::shared_ptr<Graph> graph) {
        return submit([this, graph = std::move(graph)] { return graph->launch(stream_); });
    }

    // It runs after a fault too, since some thread may be waiting for it.
    Result call(std::uintptr_t function, std::uintptr_t argument) {
        return after_work([function, argument] {
            reinterpret_cast<void (*)(void*)>(function)(reinterpret_cast<void*>(argument));
            return success;
        });
    }

    Result watch(const Watch& watch) {
        return after_work([this, watch] { return poll(watch); });
    }

    Result signal(std::shared_ptr<Fence> fence) {
        return submit([this, fence = std::move(fence)] { return fence->place(stream_); });
    }

    Result wait(std::shared_ptr<Fence> fence) {
        if (fence->placed()) return submit([this, fence] { return fence->hold(stream_); });
        return later([this, fence] {
            fence->await_placement();
            return fence->hold(stream_);
        });
    }

    // The last command. The driver keeps a stream until its work has finished.
    void close() {
        if (forked) return;
        submit([this] { return stream_ ? driver.cuStreamDestroy(stream_) : success; });
        {
            std::lock_guard lock(mutex_);
            closed_ = true;
        }
        wake_.notify_one();
    }

private:
    using Action = std::function<Result()>;

    template <class Issue>
    Result submit(Issue&& action) {
        return held_ ? later(std::forward<Issue>(action)) : now(action);
    }

    template <class Issue>
    Result now(const Issue& action) {
        Current current(context_);
        return context_.screen(action());
    }

    Result later(Action action) {
        {
            std::lock_guard lock(mutex_);
            if (!has_worker_) start_worker();
            backlog_.push_back(std::move(action));
            held_ = true;
        }
        wake_.notify_one();
        return success;
    }

    // Holds the queue until its earlier work has finished and the action has returned.
    template <class Step>
    Result after_work(Step action) {
        return later([this, action] {
            Fence idle(context_, false);
            context_.report_later(idle.place(stream_));
            for (Backoff backoff; !idle.wait_briefly(backoff);) {}
            return action();
        });
    }

    void start_worker() {
        std::thread([self = shared_from_this()] { self->work(); }).detach();
        has_worker_ = true;
    }

    void work() {
        sigset_t for_others;  // Signals that are meant for the program's own threads.
        sigfillset(&for_others);
        for (int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) sigdelset(&for_others, own);
        pthread_sigmask(SIG_BLOCK, &for_others, nullptr);
        pthread_setname_np(pthread_self(), "anyhip queue");
        while (Action action = next()) context_.report_later(now(action));
    }

    // Returns nothing when the worker has been idle long enough to end.
    Action next() {
        std::unique_lock lock(mutex_);
        if (backlog_.empty()) {
            held_ = false;
            wake_.wait_for(lock, std::chrono::seconds(1),
                           [this] { return closed_ || !backlog_.empty(); });
        }
        if (backlog_.empty()) {
            has_worker_ = false;
            return nullptr;
        }
        Action action = std::move(backlog_.front());
        backlog_.pop_front();
        return action;
    }

    Result poll(const Watch& watch) {
        for (Backoff backoff; !context_.faulted(); backoff.pause()) {
            std::uint64_t word = 0;
            const auto local = reinterpret_cast<Address>(&word);
            Result result = driver.cuMemcpyAsync(local, watch.address, watch.size, stream_);
            if (result == success) result = driver.cuStreamSynchronize(stream_);
            if (result || watch.met_by(word)) return result;
        }
        return success;
    }

    bool on_device(Address address) const {
        Current current(context_);
        int attribute = pointer_memory_type, type = 0;
        void* answer = &type;
        driver.cuPointerGetAttributes(1, &attribute, &answer, address);
        return type == memory_device;
    }

    Result issue(const Kernel& kernel) const {
        Extra extra(kernel);
        if (kernel.cooperative) {
            const LaunchConfig config{kernel.extent, stream_, &cooperative, 1};
            return driver.cuLaunchKernelEx(&config, kernel.function, nullptr, extra.list());
        }
        const Extent& e = kernel.extent;
        return driver.cuLaunchKernel(kernel.function, e.grid_x, e.grid_y, e.grid_z, e.block_x,
                                     e.block_y, e.block_z, e.shared, stream_, nullptr, extra.list());
    }

    Result issue(const CopyBox& box) const {
        if (box.height > 1) return driver.cuMemcpy3DAsync(&box, stream_);
        return driver.cuMemcpyAsync(box.target.address, box.source.address, box.width, stream_);
    }

    Result issue(const FillBox& box) const {
        const auto row = [&](auto set) { return set(box.target, box.value, box.count, stream_); };
        const auto rows = [&](auto set) {
            return set(box.target, box.pitch, box.value, box.count, box.height, stream_);
        };
        const bool flat = box.height == 1;
        switch (box.element) {
            case 1: return flat ? row(driver.cuMemsetD8Async) : rows(driver.cuMemsetD2D8Async);
            case 2: return flat ? row(driver.cuMemsetD16Async) : rows(driver.cuMemsetD2D16Async);
            default: return flat ? row(driver.cuMemsetD32Async) : rows(driver.cuMemsetD2D32Async);
        }
    }

    Context& context_;
    Handle stream_ = nullptr;
    // Set from the first action of a backlog until the worker has issued the last.
    std::atomic<bool> held_{false};
    std::mutex mutex_;  // Guards the rest, and changes of `held_`. No driver call is made under it.
    std::condition_variable wake_;
    std::deque<Action> backlog_;
    bool has_worker_ = false, closed_ = false;
};

}  // namespace anyhip::cuda
