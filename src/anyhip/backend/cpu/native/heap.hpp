// The heap behind a kernel's `malloc` and `free` (HEAP-1 to HEAP-3).
#pragma once

#include <map>
#include <vector>

#include "pages.hpp"
#include "sync.hpp"

namespace anyhip {

// Small blocks are slots of a power of two in size, so it never fragments below its guarantee.
// Its records lie apart from the blocks, where a kernel's stray writes do not reach them.
class Heap {
 public:
  // Blocks of this many bytes in all can be live at once, counting each as at least 8.
  void guarantee(size_t bytes);
  void* allocate(size_t bytes);
  // False if the address is no live block.
  bool release(void* block);
  void clear();
  size_t used() const { return used_; }

 private:
  static constexpr int smallest_bits = 4, slab_bits = 20;
  static constexpr size_t slab_size = size_t{1} << slab_bits;
  // AMD's heap grows past its limit, and programs rely on that.
  static constexpr size_t least_capacity = 256 << 20;

  // Slots of one size, or a single block of `slab_size` bytes or more.
  struct Slab {
    Pages pages;
    size_t slot;
    std::vector<bool> live;
  };
  struct SizeClass {
    std::vector<char*> free;  // Its capacity is every slot, so that `release` cannot fail.
    size_t slots = 0;
  };

  char* add_slab(size_t size, size_t slot);
  char* take_slot(int bits);
  std::map<char*, Slab>::iterator slab_of(char* block);

  Mutex lock_;
  size_t capacity_ = least_capacity;
  std::atomic<size_t> used_{0};
  std::map<char*, Slab> slabs_;
  SizeClass classes_[slab_bits];
};

}  // namespace anyhip
