// One GPU's primary context, and the fences in its streams. Nothing here needs the GIL.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "abi.h"

namespace anyhip::cuda {

using Clock = std::chrono::steady_clock;

// A forked child inherits our objects without the driver or the threads that may hold their locks,
// so its destructors do nothing.
inline bool forked = false;
inline const int fork_hook = pthread_atfork(nullptr, nullptr, [] { forked = true; });

// Whether the result means that a kernel has ended the context for good.
inline bool is_fault(Result result) {
    return result == 214 || result == 220 || result == 226 || result == 700 || result == 702 ||
           result == 710 || (result >= 714 && result <= 719);
}

// Lives as long as the process.
class Context {
public:
    Handle handle = nullptr;  // Set once, before any other use.

    // Makes this context current, and returns the other one that `leave` has to put back, if any.
    Handle enter() const {
        Handle current = nullptr;
        driver.cuCtxGetCurrent(&current);
        if (current == handle) return nullptr;
        driver.cuCtxSetCurrent(handle);
        return current;
    }

    void leave(Handle other) const {
        if (other) driver.cuCtxSetCurrent(other);
    }

    // Keeps a fault for `failure`, and passes any other result on. So work that comes after a
    // fault is dropped quietly.
    Result screen(Result result) {
        if (result == success || !is_fault(result)) return result;
        keep_first(fault_, result);
        return success;
    }

    // For a call whose caller cannot be told: `failure` reports its error instead.
    void report_later(Result result) {
        if (screen(result)) keep_first(refusal_, result);
    }

    bool faulted() const { return fault_.load(std::memory_order_relaxed); }

    // A fault every time, or else an unreported error once.
    Result failure() {
        if (faulted()) return fault_;
        return refusal_.load(std::memory_order_relaxed) ? refusal_.exchange(success) : success;
    }

    Result take_event(bool timed, Handle* event) {
        {
            std::lock_guard lock(events_mutex_);
            if (auto& idle = events_[timed]; !idle.empty()) {
                *event = idle.back();
                idle.pop_back();
                return success;
            }
        }
        return driver.cuEventCreate(event, timed ? 0 : event_disable_timing);
    }

    // The event may still be pending: waits that were issued keep the record that they saw.
    void give_back_event(bool timed, Handle event) {
        std::lock_guard lock(events_mutex_);
        events_[timed].push_back(event);
    }

private:
    static void keep_first(std::atomic<Result>& slot, Result result) {
        Result none = success;
        slot.compare_exchange_strong(none, result);
    }

    std::atomic<Result> fault_{success}, refusal_{success};
    std::mutex events_mutex_;
    std::vector<Handle> events_[2];
};

class Current {
public:
    explicit Current(const Context& context) : context_(context), other_(context.enter()) {}
    Current(const Current&) = delete;
    ~Current() { context_.leave(other_); }

private:
    const Context& context_;
    Handle other_;
};

// Paces a polling loop. It spins at first, then naps for a hundredth of the time waited so far.
class Backoff {
public:
    void pause() const {
        using namespace std::chrono_literals;
        const Clock::duration waited = Clock::now() - start_;
        if (waited > 5ms) {
            std::this_thread::sleep_for(std::min<Clock::duration>(waited / 100, 1ms));
        } else if (waited > 200us) {
            std::this_thread::yield();
        }
    }

private:
    Clock::time_point start_ = Clock::now();
};

// An event, which is `placed` once its record has reached the driver.
class Fence {
public:
    Fence(Context& context, bool timed) : context_(context), timed_(timed) {}
    Fence(const Fence&) = delete;

    ~Fence() {
        if (event_ && !forked) context_.give_back_event(timed_, event_);
    }

    // If the driver refuses, the fence is done.
    Result place(Handle stream) {
        Result result = context_.take_event(timed_, &event_);
        if (result == success) result = driver.cuEventRecord(event_, stream);
        done_ = result != success;
        {
            std::lock_guard lock(mutex_);
            placed_ = true;
        }
        was_placed_.notify_all();
        return result;
    }

    bool placed() const { return placed_; }

    void await_placement() {
        std::unique_lock lock(mutex_);
        was_placed_.wait(lock, [this] { return placed(); });
    }

    // Makes the stream wait. The fence is placed.
    Result hold(Handle stream) const {
        return done_ ? success : driver.cuStreamWaitEvent(stream, event_, 0);
    }

    bool done() {
        if (done_ || !placed_) return done_;
        Current current(context_);
        Result result = driver.cuEventQuery(event_);
        if (result == not_ready) return false;
        // Only a synchronization prints what kernels wrote with printf and assert.
        context_.report_later(result);
        context_.report_later(driver.cuEventSynchronize(event_));
        return done_ = true;
    }

    // Returns early, with false, so that the caller can look for signals.
    bool wait_briefly(const Backoff& backoff) {
        const auto deadline = Clock::now() + std::chrono::milliseconds(50);
        if (!placed_) {
            std::unique_lock lock(mutex_);
            if (!was_placed_.wait_until(lock, deadline, [this] { return placed(); })) return false;
        }
        while (!done()) {
            if (Clock::now() > deadline) return false;
            backoff.pause();
        }
        return true;
    }

    Result since(const Fence& start, float* milliseconds) const {
        Current current(context_);
        return driver.cuEventElapsedTime(milliseconds, start.event_, event_);
    }

private:
    Context& context_;
    const bool timed_;
    Handle event_ = nullptr;
    std::atomic<bool> placed_{false}, done_{false};
    std::mutex mutex_;
    std::condition_variable was_placed_;
};

}  // namespace anyhip::cuda
