// Commands that a thread of their own issues to a stream, in order.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "stream.hpp"

namespace anyhip::cuda {

// The thread starts with the first command, and ends after a second without one.
class Backlog : public std::enable_shared_from_this<Backlog> {
 public:
  using Action = std::function<Result()>;

  // An `eager` thread stays awake for a moment after its last command, since more will come.
  Backlog(Stream stream, bool eager) : stream_(stream), eager_(eager) {}

  // True from the first command until the last has been issued.
  bool pending() const { return pending_; }

  bool is_blocked() const { return blocking_; }

  void push(const Kernel& kernel) {
    auto lock = admit();
    append(kernel);
    announce(lock);
  }

  // Only while there is room, and the thread is at work or may be woken.
  bool try_push(const Kernel& kernel, bool may_wake) {
    std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || incoming_.packets.size() >= capacity || !(pending_ || (may_wake && try_start_thread()))) return false;
    append(kernel);
    roused_ |= may_wake;
    announce(lock);
    return true;
  }

  // A `blocking` action may wait for the host, for any time.
  void push(Action action, bool blocking) {
    auto lock = admit();
    incoming_.packets.push_back({{}, std::move(action), blocking});
    blocking_ += blocking;
    announce(lock);
  }

  // For a host call. The backlog's thread first waits for the stream's work, unless none has come
  // since it last did.
  void push_after_work(Action action) {
    push([this, action = std::move(action)] { return await_work(), action(); }, true);
  }

  // Work has reached the stream by another way.
  void note_work() { ++issued_; }

  // Whether the thread would take a command at once. If not it is woken, where a core is to spare,
  // since a command that waited for that would lose more than the next ones gain.
  bool rouse() {
    if (is_spinning_) return true;
    if (awake >= usable_cores() / 2) return false;
    std::unique_lock lock(mutex_);
    roused_ = try_start_thread();
    lock.unlock();
    filled_.notify_one();
    return false;
  }

  void close() {
    {
      std::lock_guard lock(mutex_);
      closed_ = true;
    }
    filled_.notify_one();
  }

 private:
  // A launch is no `Action`, so that it allocates nothing.
  struct Packet {
    Kernel kernel;
    Action action;
    bool blocking;
  };

  struct Batch {
    std::vector<Packet> packets;
    std::string arguments;  // Those of each launch in turn.
  };

  static constexpr std::size_t capacity = 1 << 14;

  // A caller waits for room only where the GPU is sure to make some.
  std::unique_lock<std::mutex> admit() {
    std::unique_lock lock(mutex_);
    emptied_.wait(lock, [this] { return incoming_.packets.size() < capacity || blocking_; });
    start_thread();
    return lock;
  }

  void start_thread() {
    if (has_worker_) return;
    std::thread([self = shared_from_this()] { self->work(); }).detach();
    has_worker_ = true;
  }

  bool try_start_thread() {
    try {
      return start_thread(), true;
    } catch (const std::system_error&) {
      return false;
    }
  }

  void append(const Kernel& kernel) {
    incoming_.arguments.append(kernel.arguments, kernel.size);
    incoming_.packets.push_back({kernel, nullptr, false});
  }

  void announce(std::unique_lock<std::mutex>& lock) {
    if (pending_) return;
    pending_ = true;
    lock.unlock();
    filled_.notify_one();
  }

  void work() {
    become_worker("anyhip queue");
    ++awake;
    for (Batch batch; take(batch); batch.packets.clear(), batch.arguments.clear()) issue(batch);
    --awake;
  }

  void await_work() {
    const std::uint64_t issued = issued_;
    if (issued != awaited_) {
      Fence idle(stream_.context, false);
      if (idle.place(stream_.handle)) driver.cuStreamSynchronize(stream_.handle);
      idle.wait();
    }
    awaited_ = issued + 1;  // This action counts too.
  }

  void issue(Batch& batch) {
    const char* arguments = batch.arguments.data();
    for (auto& [kernel, action, blocking] : batch.packets) {
      Current current(stream_.context);
      kernel.arguments = std::exchange(arguments, arguments + kernel.size);
      stream_.context.report_later(action ? action() : stream_.launch(kernel));
      action = nullptr;
      note_work();
      if (blocking) --blocking_;
    }
  }

  // False when the thread should end.
  bool take(Batch& batch) {
    std::unique_lock lock(mutex_);
    if (incoming_.packets.empty()) pending_ = false;
    while (!pending_ && !closed_) {
      if (eager_ || roused_) spin(lock);
      roused_ = roused_ && pending_;
      if (pending_) break;
      --awake;
      const auto is_wanted = [this] { return closed_ || pending_ || roused_; };
      const bool was_woken = filled_.wait_for(lock, std::chrono::seconds(1), is_wanted);
      ++awake;
      if (!was_woken) break;
    }
    std::swap(batch, incoming_);
    emptied_.notify_all();
    return has_worker_ = pending_;
  }

  void spin(std::unique_lock<std::mutex>& lock) {
    is_spinning_ = true;
    lock.unlock();
    for (const Backoff backoff; !pending_ && backoff.is_young();) __builtin_ia32_pause();
    is_spinning_ = false;
    lock.lock();
  }

  static inline std::atomic<std::size_t> awake{0};  // The threads of all backlogs.

  const Stream stream_;
  const bool eager_;
  std::atomic<std::size_t> blocking_{0};  // How many such actions have not returned.
  std::atomic<std::uint64_t> issued_{0};  // Rises after each command that has reached the stream.
  std::uint64_t awaited_ = UINT64_MAX;    // The thread's own: its value when the stream was idle.
  // Guards all below. No driver call is made under it. It shares no cache line with the above,
  // which the thread reads for each command.
  alignas(64) std::mutex mutex_;
  std::atomic<bool> pending_{false}, is_spinning_{false};
  std::condition_variable filled_, emptied_;
  Batch incoming_;
  bool has_worker_ = false, closed_ = false, roused_ = false;
};

}  // namespace anyhip::cuda
