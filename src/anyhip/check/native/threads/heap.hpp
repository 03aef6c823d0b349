// The blocks that kernels have taken from one device's heap. Each lies between two unused margins.
#pragma once

#include <map>
#include <memory>

#include "basics.hpp"

namespace anyhip::threads {

struct HeapBlock {
  static constexpr uint64_t margin = 16;

  Range bytes;
  std::vector<uint8_t> unwritten;  // 1 for each such byte.
  std::atomic<bool> is_freed{false};

  Range with_margins() const { return {bytes.start - margin, ((bytes.end + margin - 1) & -margin) + margin}; }
};

class Heap {
 public:
  // Returns the bytes that are live, the new block's included.
  uint64_t add(uint64_t start, uint64_t size) {
    auto block = std::make_shared<HeapBlock>();
    block->bytes = {start, start + size};
    block->unwritten.assign(size, 1);
    Range whole = block->with_margins();
    std::lock_guard lock(mutex_);
    auto old = blocks_.upper_bound(whole.start);
    while (old != blocks_.end() && old->second->with_margins().overlaps(whole)) old = blocks_.erase(old);
    blocks_[whole.end] = block;
    is_used = true;
    return live_ += size;
  }

  // False if no live block starts there.
  bool remove(uint64_t start) {
    std::shared_ptr<HeapBlock> block = find(start);
    if (!block || block->bytes.start != start || block->is_freed.exchange(true)) return false;
    std::lock_guard lock(mutex_);
    Range whole = block->with_margins();
    live_ -= block->bytes.end - start;
    // The pages of a large block go back to the system, and may become anything.
    if (whole.end - whole.start > largest_remembered) blocks_.erase(whole.end);
    return true;
  }

  // The latest block, freed or not, that has the address in it or in its margins.
  std::shared_ptr<HeapBlock> find(uint64_t address) {
    std::lock_guard lock(mutex_);
    auto found = blocks_.upper_bound(address);
    return found != blocks_.end() && found->second->with_margins().holds(address) ? found->second : nullptr;
  }

  // The device has been reset.
  void clear() {
    std::lock_guard lock(mutex_);
    blocks_.clear();
    live_ = 0;
  }

  std::atomic<bool> is_used{false};

 private:
  static constexpr uint64_t largest_remembered = 16 << 10;

  std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<HeapBlock>> blocks_;  // By the end of the second margin.
  uint64_t live_ = 0;
};

}  // namespace anyhip::threads
