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

  // Only while the thread is at work and there is room.
  bool try_push(const Kernel& kernel) {
    std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || !pending_ || incoming_.packets.size() >= capacity) return false;
    append(kernel);
    return true;
  }

  // A `blocking` action may wait for the host, for any time.
  void push(Action action, bool blocking) {
    auto lock = admit();
    incoming_.packets.push_back({{}, std::move(action), blocking});
    blocking_ += blocking;
    announce(lock);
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
    if (!has_worker_) {
      std::thread([self = shared_from_this()] { self->work(); }).detach();
      has_worker_ = true;
    }
    return lock;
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
    for (Batch batch; take(batch); batch.packets.clear(), batch.arguments.clear()) issue(batch);
  }

  void issue(Batch& batch) {
    const char* arguments = batch.arguments.data();
    for (auto& [kernel, action, blocking] : batch.packets) {
      Current current(stream_.context);
      kernel.arguments = std::exchange(arguments, arguments + kernel.size);
      stream_.context.report_later(action ? action() : stream_.launch(kernel));
      action = nullptr;
      if (blocking) --blocking_;
    }
  }

  // False when the thread should end.
  bool take(Batch& batch) {
    std::unique_lock lock(mutex_);
    if (incoming_.packets.empty()) {
      pending_ = false;
      if (eager_) {
        lock.unlock();
        for (const Backoff backoff; !pending_ && backoff.is_young();) {
        }
        lock.lock();
      }
      filled_.wait_for(lock, std::chrono::seconds(1), [this] { return closed_ || pending_; });
    }
    std::swap(batch, incoming_);
    emptied_.notify_all();
    return has_worker_ = pending_;
  }

  const Stream stream_;
  const bool eager_;
  std::atomic<std::size_t> blocking_{0};  // How many such actions have not returned.
  // Guards all below. No driver call is made under it. It shares no cache line with the above,
  // which the thread reads for each command.
  alignas(64) std::mutex mutex_;
  std::atomic<bool> pending_{false};
  std::condition_variable filled_, emptied_;
  Batch incoming_;
  bool has_worker_ = false, closed_ = false;
};

}  // namespace anyhip::cuda
