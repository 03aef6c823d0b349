#include "pages.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>
#include <set>

#include "sync.hpp"

namespace anyhip {
namespace {

constexpr int unbacked = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
// Advice that older headers lack. Linux before 6.1 refuses it, which costs only speed.
constexpr int populate_write = 23, collapse = 25;

Mutex fresh_lock;
std::set<uintptr_t>& fresh = *new std::set<uintptr_t>;

void* pointer(uintptr_t address) { return reinterpret_cast<void*>(address); }

uintptr_t round_up(uintptr_t address, size_t alignment) { return (address + alignment - 1) & ~(alignment - 1); }

// Whether any page of the range was fresh. None is now.
bool claim(uintptr_t address, size_t size) {
  Lock lock(fresh_lock);
  auto first = fresh.lower_bound(address), last = fresh.lower_bound(address + size);
  bool any = first != last;
  fresh.erase(first, last);
  return any;
}

}  // namespace

int reserve_range(size_t size, size_t alignment, uintptr_t* address) {
  alignment = std::max(alignment, huge_page);
  if (size > SIZE_MAX - alignment) return ENOMEM;
  void* range = mmap(nullptr, size + alignment, PROT_NONE, unbacked, -1, 0);
  if (range == MAP_FAILED) return errno;
  uintptr_t start = reinterpret_cast<uintptr_t>(range);
  *address = round_up(start, alignment);
  if (*address != start) munmap(range, *address - start);
  munmap(pointer(*address + size), start + alignment - *address);
  return 0;
}

int unreserve_range(uintptr_t address, size_t size) { return munmap(pointer(address), size) ? errno : 0; }

int map_file(uintptr_t address, size_t size, int descriptor, uint64_t offset) {
  int access = PROT_READ | PROT_WRITE, flags = MAP_SHARED | MAP_FIXED;
  if (mmap(pointer(address), size, access, flags, descriptor, offset) == MAP_FAILED) return errno;
  try {
    Lock lock(fresh_lock);
    for (size_t at = 0; at < size; at += huge_page) fresh.insert(address + at);
  } catch (const std::bad_alloc&) {  // The rest get small pages.
  }
  return 0;
}

int unmap_file(uintptr_t address, size_t size) {
  claim(address, size);
  void* range = mmap(pointer(address), size, PROT_NONE, unbacked | MAP_FIXED, -1, 0);
  return range == MAP_FAILED ? errno : 0;
}

int discard_file(int descriptor, uint64_t offset, size_t size) {
  while (fallocate(descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size) != 0) {
    if (errno != EINTR) return errno;
  }
  return 0;
}

bool has_fresh_pages(uintptr_t address, size_t size) {
  Lock lock(fresh_lock);
  auto page = fresh.lower_bound(address);
  return page != fresh.end() && *page + huge_page <= address + size;
}

void prefer_huge_pages(uintptr_t address, size_t size) {
  for (uintptr_t page = round_up(address, huge_page); page + huge_page <= address + size; page += huge_page) {
    if (!claim(page, huge_page)) continue;
    // Linux gives shared memory no huge page at a fault, but collapses a range that has one page.
    madvise(pointer(page), 1, populate_write);
    madvise(pointer(page), huge_page, collapse);
  }
}

char* Pages::grow(size_t size) {
  constexpr size_t guard = 4096;
  if (size != 0 && size <= size_) return data_;
  if (data_) munmap(data_ - guard, guard + size_);
  data_ = nullptr;
  size_ = 0;
  if (size == 0 || size > SIZE_MAX - guard) return nullptr;
  void* pages = mmap(nullptr, guard + size, PROT_READ | PROT_WRITE, unbacked, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  madvise(pages, guard + size, MADV_NOHUGEPAGE);
  mprotect(pages, guard, PROT_NONE);
  size_ = size;
  return data_ = static_cast<char*>(pages) + guard;
}

}  // namespace anyhip
