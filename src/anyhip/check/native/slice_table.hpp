// Something for each slice of half the watched region that is in use. Only those slices take addresses.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <mutex>
#include <vector>

#include "regions.hpp"

namespace anyhip {

// An entry starts as zero bytes. Entries are reused and never unmapped, so readers need no lock.
template <class Entry, uintptr_t slice_bytes>
class SliceTable {
 public:
  static Entry* find(uintptr_t address) { return place_of(address).load(std::memory_order_acquire); }

  // For each slice under a range, unless it has one. False if there is no memory.
  static bool add(uintptr_t start, uintptr_t end) {
    std::lock_guard lock(mutex_);
    for (start &= -slice_bytes; start < end; start += slice_bytes) {
      if (find(start)) continue;
      if (spare_.empty() && !grow()) return false;
      place_of(start) = spare_.back();
      spare_.pop_back();
    }
    return true;
  }

  static void remove(uintptr_t start, uintptr_t end) {
    std::lock_guard lock(mutex_);
    for (start &= -slice_bytes; start < end; start += slice_bytes) {
      if (Entry* entry = place_of(start).exchange(nullptr)) {
        madvise(entry, sizeof(Entry), MADV_DONTNEED);
        spare_.push_back(entry);
      }
    }
  }

 private:
  static std::atomic<Entry*>& place_of(uintptr_t address) { return entries_[address % device_bytes / slice_bytes]; }

  static bool grow() {
    void* entry =
        mmap(nullptr, sizeof(Entry), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (entry == MAP_FAILED) return false;
    madvise(entry, sizeof(Entry), MADV_NOHUGEPAGE);
    spare_.push_back(static_cast<Entry*>(entry));
    return true;
  }

  static inline std::atomic<Entry*> entries_[device_bytes / slice_bytes];
  static inline std::mutex mutex_;
  static inline std::vector<Entry*>& spare_ = *new std::vector<Entry*>;
};

}  // namespace anyhip
