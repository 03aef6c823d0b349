// Maps parts of the watched region and of its twin as they are needed, since `ulimit -v` counts them.
#pragma once

#include <sys/mman.h>

#include <cerrno>
#include <map>
#include <mutex>

#include "regions.hpp"

namespace anyhip::twins {

// The C library maps managed variables below this, before there is a checker.
constexpr uintptr_t own_start = region_start + (uintptr_t{1} << 38);

inline std::mutex mutex;
inline auto& mapped = *new std::map<uintptr_t, uintptr_t>;  // The ends of the program's ranges, by their starts.

inline void* at(uintptr_t address) { return reinterpret_cast<void*>(address); }

inline bool map_new(uintptr_t address, size_t size, int protection, int sharing) {
  int flags = sharing | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
  if (mmap(at(address), size, protection, flags, -1, 0) == MAP_FAILED) return false;
  madvise(at(address), size, MADV_DONTDUMP);
  return true;
}

// Puts the twin's pages at the program's address too. The range lies in one mapping.
inline bool share(uintptr_t address, size_t size) {
  return mremap(at(for_device(address)), 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, at(address)) != MAP_FAILED;
}

inline void unmap(uintptr_t address, size_t size) {
  std::lock_guard lock(mutex);
  if (mapped.erase(address)) munmap(at(address), size);
  munmap(at(for_device(address)), size);
}

// Device memory gets only addresses, and host memory its pages. The program's side is closed.
inline bool map(uintptr_t address, size_t size) {
  bool has_pages = !is_device_memory(address);
  int protection = has_pages ? PROT_READ | PROT_WRITE : PROT_NONE;
  if (!map_new(for_device(address), size, protection, has_pages ? MAP_SHARED : MAP_PRIVATE)) return false;
  if (address < own_start) return true;
  if (has_pages ? share(address, size) : map_new(address, size, PROT_NONE, MAP_PRIVATE)) {
    mprotect(at(address), size, PROT_NONE);
    std::lock_guard lock(mutex);
    mapped[address] = address + size;
    return true;
  }
  int error = errno;
  unmap(address, size);
  errno = error;
  return false;
}

// Opens all that is mapped between two addresses. That merges mappings, and so works when there are too many.
inline bool open_all(uintptr_t least, uintptr_t limit) {
  std::lock_guard lock(mutex);
  bool is_open = true;
  for (auto range = mapped.lower_bound(least); range != mapped.end() && range->first < limit; ++range) {
    is_open &= !mprotect(at(range->first), range->second - range->first, PROT_READ | PROT_WRITE);
  }
  return is_open;
}

}  // namespace anyhip::twins
