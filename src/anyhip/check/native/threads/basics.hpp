// What all parts of the checks inside a kernel share.
#pragma once

#include <sched.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "compiler/instrument/native/inspector.h"
#include "../regions.hpp"

#define ANYHIP_HOT __attribute__((always_inline)) inline
#define ANYHIP_COLD __attribute__((noinline))

namespace anyhip::threads {

using Site = const anyhip_site*;
using Thread = uint64_t;  // A block's number, above a thread's index in it.
using Lanes = uint64_t;

constexpr int thread_bits = ANYHIP_THREAD_BITS;
ANYHIP_HOT uint64_t block_of(Thread thread) { return thread >> thread_bits; }
ANYHIP_HOT uint32_t index_of(Thread thread) { return thread & ((1 << thread_bits) - 1); }

// One access, in 63 bits: from the top, its block, its time, its thread's index and its site's number.
using Cell = int64_t;
constexpr int time_shift = ANYHIP_SITE_BITS + thread_bits;

ANYHIP_HOT int lowest(Lanes lanes) { return __builtin_ctzll(lanes); }
ANYHIP_HOT int highest(Lanes lanes) { return 63 - __builtin_clzll(lanes); }
ANYHIP_HOT Lanes bit(int lane) { return Lanes{1} << lane; }
ANYHIP_HOT Lanes first_lanes(uint64_t count) { return count >= 64 ? ~Lanes{0} : bit(count) - 1; }

#define ANYHIP_EACH_LANE(lane, lanes) \
  for (uint64_t lane##s_left = (lanes), lane; lane##s_left && (lane = __builtin_ctzll(lane##s_left), true); lane##s_left &= lane##s_left - 1)

struct Range {
  uint64_t start = 0, end = 0;
  bool holds(uint64_t address) const { return address - start < end - start; }
  bool holds(uint64_t address, uint64_t size) const { return holds(address) && size <= end - address; }
  bool overlaps(const Range& other) const { return start < other.end && other.start < end; }
};

// For sections of some nanoseconds.
class SpinLock {
 public:
  ANYHIP_HOT void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) {
      for (int turns = 0; held_.load(std::memory_order_relaxed); ++turns) {
        turns < 64 ? __builtin_ia32_pause() : void(sched_yield());
      }
    }
  }
  ANYHIP_HOT void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_{false};
};

// Memory that lasts until its launch ends. Slabs are then kept, since fresh pages are slow.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;

  ~Arena() {
    std::lock_guard lock(spare_mutex);
    for (char* slab : slabs_) spare.size() < most_spare ? spare.push_back(slab) : void(munmap(slab, slab_bytes));
  }

  // With any contents.
  void* take(size_t bytes) {
    bytes = (bytes + 31) & -32;
    if (void*& spare = given_back_[lowest(bytes | bit(63))]; spare && !(bytes & (bytes - 1))) {
      return std::exchange(spare, *static_cast<void**>(spare));
    }
    if (bytes >= left_) grow();
    taken += bytes, left_ -= bytes;
    return slabs_.back() + slab_bytes - left_ - bytes;
  }

  // Zeroed.
  template <class T>
  T* make(size_t count = 1) {
    return static_cast<T*>(memset(take(count * sizeof(T)), 0, count * sizeof(T)));
  }

  // For reuse, from any arena of the launch. Its size must be a power of two, once rounded as above.
  template <class T>
  void give_back(T* memory, size_t count) {
    void* next = std::exchange(given_back_[lowest((count * sizeof(T) + 31) & -32)], memory);
    memcpy(static_cast<void*>(memory), &next, sizeof next);
  }

  size_t taken = 0;

 private:
  static constexpr size_t slab_bytes = 2 << 20, most_spare = 128;
  static inline std::mutex spare_mutex;
  static inline std::vector<char*>& spare = *new std::vector<char*>;

  ANYHIP_COLD void grow() {
    left_ = slab_bytes;
    if (std::lock_guard lock(spare_mutex); !spare.empty()) return slabs_.push_back(spare.back()), spare.pop_back();
    void* slab = mmap(nullptr, slab_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slab == MAP_FAILED) throw std::bad_alloc();
    if (!slabs_.empty()) madvise(slab, slab_bytes, MADV_HUGEPAGE);
    slabs_.push_back(static_cast<char*>(slab));
  }

  std::vector<char*> slabs_;
  size_t left_ = 0;
  void* given_back_[64] = {};  // Linked lists, by the logarithm of the size.
};

}  // namespace anyhip::threads
