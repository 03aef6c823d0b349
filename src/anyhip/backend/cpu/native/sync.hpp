// Waiting, locking and shared ownership. Nothing here has a destructor that exit could run.
#pragma once

#include <immintrin.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdint>
#include <mutex>

namespace anyhip {

inline constexpr auto relaxed = std::memory_order_relaxed;
inline constexpr size_t cache_line = 64;

// Times are nanoseconds.
inline constexpr uint64_t microsecond = 1000, millisecond = 1000'000, second = 1000'000'000;
inline constexpr uint64_t forever = second << 30;

inline uint64_t now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * second + time.tv_nsec;
}

inline timespec duration(uint64_t time) { return {time_t(time / second), long(time % second)}; }

inline void sleep_for(uint64_t time) {
  timespec span = duration(time);
  nanosleep(&span, nullptr);
}

enum Scope { this_process = FUTEX_PRIVATE_FLAG, any_process = 0 };

// Sleeps if the 32-bit word holds `value`. It may return early.
inline void futex_wait(const void* word, uint32_t value, uint64_t timeout = forever, Scope scope = this_process) {
  timespec span = duration(timeout);
  syscall(SYS_futex, word, FUTEX_WAIT | scope, value, timeout == forever ? nullptr : &span);
}

// The word may be gone by now: that only wakes some other sleeper early.
inline void futex_wake(const void* word, int count = INT_MAX, Scope scope = this_process) {
  syscall(SYS_futex, word, FUTEX_WAKE | scope, count);
}

// For sections of a few instructions, where `std::mutex` would sleep at the first collision.
class Mutex {
 public:
  void lock() {
    for (int attempt = 0; attempt < 64; ++attempt, _mm_pause()) {
      uint32_t state = state_.load(relaxed);
      if (state == unlocked && state_.compare_exchange_weak(state, locked)) return;
    }
    while (state_.exchange(contended) != unlocked) futex_wait(&state_, contended);
  }
  void unlock() {
    if (state_.exchange(unlocked) == contended) futex_wake(&state_, 1);
  }

 private:
  enum : uint32_t { unlocked, locked, contended };
  std::atomic<uint32_t> state_{unlocked};
};

using Lock = std::lock_guard<Mutex>;

// Spins before a sleep, for as long as that pays. Where the other side is slow or has no core,
// spins fail, and each failure doubles the number of waits that go without. One thread uses it.
class Spinner {
 public:
  template <class Ready>
  bool until(Ready ready) {
    if (ready()) return true;
    if (skips_ > 0) {
      --skips_;
      return false;
    }
    for (uint64_t deadline = now() + budget; now() < deadline;) {
      for (int turn = 0; turn < 16; ++turn) {
        _mm_pause();
        if (ready()) {
          penalty_ = 0;
          return true;
        }
      }
    }
    skips_ = penalty_;
    penalty_ = std::min(2 * penalty_ + 1, longest_penalty);
    return false;
  }

 private:
  // Longer than a wake-up takes, or two threads that both sleep would never get back to spinning.
  static constexpr uint64_t budget = 80 * microsecond;
  static constexpr int longest_penalty = 127;
  int skips_ = 0, penalty_ = 0;
};

// An object that its last user deletes. Its maker is the first.
class Counted {
 public:
  Counted() = default;
  Counted(const Counted&) = delete;
  void retain() { users_.fetch_add(1, relaxed); }
  void release() {
    if (users_.fetch_sub(1) == 1) delete this;
  }

 protected:
  virtual ~Counted() = default;

 private:
  std::atomic<uint64_t> users_{1};
};

}  // namespace anyhip
