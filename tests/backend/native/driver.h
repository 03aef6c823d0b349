// A stand-in for the NVIDIA driver. A stream is a thread, and a kernel is a host function.
#pragma once

#include <future>
#include <map>

#include "queue.hpp"

namespace fake {

using namespace anyhip::cuda;

constexpr Result refused = 1;
inline std::atomic<int> copies_until_refusal{-1};
inline std::atomic<bool> has_pinned_memory{true};

class Channel {
 public:
  Channel() {
    std::thread([this] {
      while (const auto work = next()) work();
    }).detach();
  }

  void push(std::function<void()> work) {
    std::lock_guard lock(mutex_);
    work_.push_back(std::move(work));
    filled_.notify_one();
  }

  std::shared_future<void> mark() {
    const auto passed = std::make_shared<std::promise<void>>();
    std::shared_future<void> future = passed->get_future();
    push([passed] { passed->set_value(); });
    return future;
  }

  bool is_idle() {
    std::lock_guard lock(mutex_);
    return work_.empty();
  }

 private:
  std::function<void()> next() {
    std::unique_lock lock(mutex_);
    filled_.wait(lock, [this] { return !work_.empty(); });
    auto work = std::move(work_.front());
    work_.pop_front();
    return work;
  }

  std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<std::function<void()>> work_;
};

using Event = std::shared_future<void>;

// What the driver has allocated, which lasts as long as the process.
struct Owned {
  std::mutex mutex;
  std::map<Address, std::pair<std::vector<char>, int>> memory;  // By end, with its type.
  std::deque<Event> events;
  std::deque<Channel> channels;
};
inline Owned& owned = *new Owned;

inline Address allocate(std::size_t size, int type) {
  std::vector<char> bytes(size);
  const auto address = reinterpret_cast<Address>(bytes.data());
  std::lock_guard lock(owned.mutex);
  owned.memory[address + size] = {std::move(bytes), type};
  return address;
}

inline int type_of(Address address) {
  std::lock_guard lock(owned.mutex);
  const auto found = owned.memory.upper_bound(address);
  if (found == owned.memory.end()) return memory_pageable;
  const auto& [bytes, type] = found->second;
  return found->first - address <= bytes.size() ? type : memory_pageable;
}

inline Channel& channel(Handle stream) { return *static_cast<Channel*>(stream); }
inline Event& event(Handle handle) { return *static_cast<Event*>(handle); }

inline void install() {
  static thread_local Handle current;
  driver.cuCtxGetCurrent = [](Handle* context) { return *context = current, success; };
  driver.cuCtxSetCurrent = [](Handle context) { return current = context, success; };
  driver.cuThreadExchangeStreamCaptureMode = [](int*) { return success; };
  driver.cuStreamIsCapturing = [](Handle, int*) { return success; };
  driver.cuStreamCreateWithPriority = [](Handle* stream, unsigned, int) {
    std::lock_guard lock(owned.mutex);
    return *stream = &owned.channels.emplace_back(), success;
  };
  driver.cuStreamDestroy = [](Handle stream) { return channel(stream).push(nullptr), success; };
  driver.cuStreamQuery = [](Handle stream) { return channel(stream).is_idle() ? success : not_ready; };
  driver.cuStreamSynchronize = [](Handle stream) { return channel(stream).mark().wait(), success; };
  driver.cuEventCreate = [](Handle* handle, unsigned) {
    std::lock_guard lock(owned.mutex);
    return *handle = &owned.events.emplace_back(), success;
  };
  driver.cuEventRecord = [](Handle handle, Handle stream) { return event(handle) = channel(stream).mark(), success; };
  driver.cuEventQuery = [](Handle handle) {
    const auto status = event(handle).wait_for(std::chrono::seconds(0));
    return status == std::future_status::ready ? success : not_ready;
  };
  driver.cuStreamWaitEvent = [](Handle stream, Handle handle, unsigned) {
    return channel(stream).push([record = event(handle)] { record.wait(); }), success;
  };
  driver.cuStreamWaitValue32 = [](Handle stream, Address word, std::uint32_t value, unsigned) {
    channel(stream).push([=] {
      while (*reinterpret_cast<Word*>(word) < value) std::this_thread::yield();
    });
    return success;
  };
  // The one argument is a pointer.
  driver.cuLaunchKernel = [](Handle function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                             Handle stream, void** parameters, void**) {
    void* argument;
    std::memcpy(&argument, parameters[0], sizeof argument);
    channel(stream).push([=] { reinterpret_cast<void (*)(void*)>(function)(argument); });
    return success;
  };
  driver.cuMemHostAlloc = [](void** memory, std::size_t size, unsigned) {
    if (!has_pinned_memory) return refused;
    return *memory = reinterpret_cast<void*>(allocate(size, 1)), success;
  };
  driver.cuPointerGetAttributes = [](unsigned, int*, void** answers, Address address) {
    return *static_cast<int*>(answers[0]) = type_of(address), success;
  };
  driver.cuMemcpyAsync = [](Address target, Address source, std::size_t size, Handle stream) {
    if (copies_until_refusal.fetch_sub(1, std::memory_order_relaxed) == 0) return refused;
    channel(stream).push([=] { std::memcpy(reinterpret_cast<void*>(target), reinterpret_cast<void*>(source), size); });
    const bool is_pageable = !type_of(target) || !type_of(source);
    return is_pageable ? driver.cuStreamSynchronize(stream) : success;
  };
}

}  // namespace fake
