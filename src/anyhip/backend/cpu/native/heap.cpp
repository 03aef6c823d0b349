#include "heap.hpp"

namespace anyhip {
namespace {

int bits_for(size_t size) { return 64 - __builtin_clzl(size - 1); }

}  // namespace

void Heap::guarantee(size_t bytes) {
  Lock lock(lock_);
  // Rounding up at most doubles a block.
  capacity_ = std::max(2 * std::min(bytes, SIZE_MAX / 4), least_capacity);
}

char* Heap::add_slab(size_t size, size_t slot) {
  std::map<char*, Slab> one;
  Slab& slab = one[nullptr];
  slab.slot = slot;
  slab.live.resize(size / slot);
  char* start = slab.pages.grow(size);
  if (!start) throw std::bad_alloc();
  auto node = one.extract(nullptr);
  node.key() = start;
  slabs_.insert(std::move(node));
  return start;
}

char* Heap::take_slot(int bits) {
  auto& [free, slots] = classes_[bits];
  if (free.empty()) {
    size_t more = slab_size >> bits;
    if (free.capacity() < slots + more) free.reserve(2 * slots + more);
    char* start = add_slab(slab_size, size_t{1} << bits);
    slots += more;
    while (more > 0) free.push_back(start + (--more << bits));
  }
  char* block = free.back();
  free.pop_back();
  return block;
}

std::map<char*, Heap::Slab>::iterator Heap::slab_of(char* block) {
  auto after = slabs_.upper_bound(block);
  return after == slabs_.begin() ? slabs_.end() : std::prev(after);
}

void* Heap::allocate(size_t bytes) {
  Lock lock(lock_);
  if (bytes == 0 || bytes > capacity_) return nullptr;
  int bits = bits_for(std::max(bytes, size_t{1} << smallest_bits));
  size_t size = std::max(bytes, size_t{1} << std::min(bits, slab_bits));
  if (used_ + size > capacity_) return nullptr;
  try {
    char* block = size < slab_size ? take_slot(bits) : add_slab(size, size);
    auto& [start, slab] = *slab_of(block);
    slab.live[(block - start) / size] = true;
    used_ += size;
    return block;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

bool Heap::release(void* address) {
  Lock lock(lock_);
  char* block = static_cast<char*>(address);
  auto found = slab_of(block);
  if (found == slabs_.end()) return false;
  auto& [start, slab] = *found;
  size_t offset = block - start, index = offset / slab.slot;
  if (offset % slab.slot != 0 || index >= slab.live.size() || !slab.live[index]) return false;
  slab.live[index] = false;
  used_ -= slab.slot;
  if (slab.slot < slab_size) {
    classes_[bits_for(slab.slot)].free.push_back(block);
  } else {
    slabs_.erase(found);
  }
  return true;
}

void Heap::clear() {
  Lock lock(lock_);
  slabs_.clear();
  for (SizeClass& size_class : classes_) size_class = {};
  used_ = 0;
}

}  // namespace anyhip
