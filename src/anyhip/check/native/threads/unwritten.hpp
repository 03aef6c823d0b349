// Which bytes of device memory nobody has written since they were allocated.
//
// A page is all written, all unwritten, or mixed, and only a mixed one needs its bits. Commands change
// this as they run, so it follows the order of the devices and not that of the host's calls.
#pragma once

#include <algorithm>

#include "../slice_table.hpp"
#include "basics.hpp"

namespace anyhip::unwritten {

enum State : uint8_t { all_written, none_written, mixed };

constexpr size_t slice_bytes = 2 << 20;  // Device memory is reserved and mapped in these.
constexpr size_t page_words = page_bytes / 64;

struct Slice {
  std::atomic<State> states[slice_bytes / page_bytes];
  alignas(page_bytes) uint64_t bits[slice_bytes / 64];  // Set for each unwritten byte of a mixed page.
};
using Slices = SliceTable<Slice, slice_bytes>;  // Memory with no slice counts as written.

inline bool is_followed;
inline struct alignas(64) : threads::SpinLock {
} locks[256];

ANYHIP_HOT Slice* slice_at(uint64_t address) { return is_device_memory(address) ? Slices::find(address) : nullptr; }

ANYHIP_HOT State state_in(const Slice* slice, uint64_t address) {
  return slice ? slice->states[address % slice_bytes / page_bytes].load(std::memory_order_acquire) : all_written;
}

ANYHIP_HOT State state_at(uint64_t address) { return state_in(slice_at(address), address); }

// False if all of a range, which is no longer than a page, is known to be written.
ANYHIP_HOT bool may_have_any(uint64_t start, uint64_t end) { return state_at(start) || state_at(end - 1); }

// A bit for each unwritten one of up to 64 bytes.
inline uint64_t among(uint64_t address, uint64_t size) {
  auto word = [](uint64_t at) {
    const Slice* slice = slice_at(at);
    State state = state_in(slice, at);
    return state == mixed ? slice->bits[at % slice_bytes / 64] : state == none_written ? ~uint64_t{0} : 0;
  };
  uint64_t shift = address % 64, found = word(address) >> shift;
  if (shift + size > 64) found |= word(address + size - 1) << (64 - shift);
  return found & threads::first_lanes(size);
}

inline void set_within_page(uint64_t address, uint64_t size, bool value) {
  Slice* slice = slice_at(address);
  if (!slice) return;
  uint64_t offset = address % slice_bytes, *bits = slice->bits;
  State whole = value ? none_written : all_written;
  std::atomic<State>& state = slice->states[offset / page_bytes];
  if (state.load(std::memory_order_acquire) == whole) return;
  std::lock_guard lock(locks[offset / page_bytes % std::size(locks)]);
  if (size == page_bytes || state == whole) return state.store(whole, std::memory_order_release);
  uint64_t* page = bits + offset / page_bytes * page_words;
  if (state != mixed) std::fill_n(page, page_words, state == none_written ? ~uint64_t{0} : 0);
  for (uint64_t at = offset, end = offset + size, step; at < end; at += step) {
    step = std::min(64 - at % 64, end - at);
    uint64_t chosen = threads::first_lanes(step) << at % 64;
    bits[at / 64] = value ? bits[at / 64] | chosen : bits[at / 64] & ~chosen;
  }
  bool is_done =
      !bits[offset / 64] && !page[page_words - 1] && std::all_of(page, page + page_words, std::logical_not{});
  state.store(is_done ? all_written : mixed, std::memory_order_release);
}

inline void set(uint64_t address, uint64_t size, bool value) {
  if (!is_followed || !is_device_memory(address)) return;
  uint64_t end = address + std::min(size, device_start + device_bytes - address);
  for (uint64_t step; address < end; address += step) {
    step = std::min(page_bytes - address % page_bytes, end - address);
    set_within_page(address, step, value);
  }
}

// Memory is being mapped there. False if there is no room for its states and bits.
inline bool follow(uint64_t address, uint64_t size) { return !is_followed || Slices::add(address, address + size); }

// Makes a whole reservation written, and gives back the memory that its states and bits took.
inline void forget(uint64_t address, uint64_t size) { Slices::remove(address, address + size); }

inline void copy(uint64_t target, uint64_t source, uint64_t size) {
  if (!is_followed || !is_device_memory(target)) return;
  if (!is_device_memory(source)) return set(target, size, false);
  for (uint64_t done = 0, step; done < size; done += step) {
    uint64_t from = source + done;
    State state = state_at(from);
    step = std::min(state == mixed ? 64 - from % 64 : page_bytes - from % page_bytes, size - done);
    uint64_t some = state == mixed ? among(from, step) : 0;
    bool none = state == none_written || (some && some == threads::first_lanes(step));
    set(target + done, step, none);
    ANYHIP_EACH_LANE(byte, none ? 0 : some) set(target + done + byte, 1, true);
  }
}

}  // namespace anyhip::unwritten
