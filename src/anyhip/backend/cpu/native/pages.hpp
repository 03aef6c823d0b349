// Mappings of this process. A call that returns `int` gives 0 or an `errno`.
#pragma once

#include <cstddef>
#include <cstdint>

namespace anyhip {

inline constexpr size_t huge_page = 2 << 20;

int reserve_range(size_t size, size_t alignment, uintptr_t* address);
int unreserve_range(uintptr_t address, size_t size);
int map_file(uintptr_t address, size_t size, int descriptor, uint64_t offset);
// The range stays reserved.
int unmap_file(uintptr_t address, size_t size);
// Gives a file's pages back to the system.
int discard_file(int descriptor, uint64_t offset, size_t size);

// A huge page of `map_file` is fresh until it has been passed to `prefer_huge_pages`.
bool has_fresh_pages(uintptr_t address, size_t size);

// Backs the fresh huge pages that lie wholly in a range about to be written. That is
// some three times faster than faulting in small pages, and kernels miss the TLB less.
void prefer_huge_pages(uintptr_t address, size_t size);

// Private pages that cost RAM only where they are touched. An access just below them faults.
class Pages {
 public:
  Pages() = default;
  Pages(const Pages&) = delete;
  ~Pages() { grow(0); }
  // At least `size` bytes, with any contents, or null. A size of 0 frees them.
  char* grow(size_t size);
  char* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  char* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace anyhip
