// The region of addresses whose pages the checker can protect. See compiler/instrument/native/regions.h.
#pragma once

#include <cstdint>

#include "compiler/instrument/native/regions.h"

namespace anyhip {

constexpr uintptr_t page_bytes = 4096;
constexpr uintptr_t region_bytes = uintptr_t{1} << ANYHIP_REGION_BITS;
constexpr uintptr_t region_start = ANYHIP_WATCHED_REGION * region_bytes;
constexpr uintptr_t device_bytes = region_bytes / 2, device_start = region_start + device_bytes;

inline bool is_watched(uintptr_t address) { return address - region_start < region_bytes; }
inline bool is_device_memory(uintptr_t address) { return address - device_start < device_bytes; }

// The address at which a byte is never protected.
inline uintptr_t for_device(uintptr_t address) { return is_watched(address) ? address + region_bytes : address; }

}  // namespace anyhip
