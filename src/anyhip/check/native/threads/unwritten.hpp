// Which bytes of device memory nobody has written since they were allocated.
//
// A page is all written, all unwritten, or mixed, and only a mixed one needs its bits. Commands change
// this as they run, so it follows the order of the devices and not that of the host's calls.
#pragma once

#include <algorithm>
#include <cerrno>

#include "basics.hpp"

namespace anyhip::unwritten {

enum State : uint8_t { all_written, none_written, mixed };

inline std::atomic<State>* states;  // Null while the check is off.
inline uint64_t* bits;              // Set for each unwritten byte of a mixed page.
inline struct alignas(64) : threads::SpinLock {
} locks[256];
constexpr size_t page_words = page_bytes / 64;

// Returns `errno`.
inline int start() {
  size_t state_bytes = device_bytes / page_bytes, size = state_bytes + device_bytes / 8;
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return errno;
  madvise(memory, size, MADV_DONTDUMP);
  madvise(memory, size, MADV_NOHUGEPAGE);
  bits = reinterpret_cast<uint64_t*>(static_cast<char*>(memory) + state_bytes);
  states = static_cast<std::atomic<State>*>(memory);
  return 0;
}

ANYHIP_HOT State state_at(uint64_t address) {
  if (!states || !is_device_memory(address)) return all_written;
  return states[(address - device_start) / page_bytes].load(std::memory_order_acquire);
}

// False if all of a range, which is no longer than a page, is known to be written.
ANYHIP_HOT bool may_have_any(uint64_t start, uint64_t end) { return state_at(start) || state_at(end - 1); }

// A bit for each unwritten one of up to 64 bytes.
inline uint64_t among(uint64_t address, uint64_t size) {
  auto word = [](uint64_t at) {
    State state = state_at(at);
    return state == mixed ? bits[(at - device_start) / 64] : state == none_written ? ~uint64_t{0} : 0;
  };
  uint64_t shift = address % 64, found = word(address) >> shift;
  if (shift + size > 64) found |= word(address + size - 1) << (64 - shift);
  return found & threads::first_lanes(size);
}

inline void set_within_page(uint64_t offset, uint64_t size, bool value) {
  State whole = value ? none_written : all_written;
  std::atomic<State>& state = states[offset / page_bytes];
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
  if (!states || !is_device_memory(address)) return;
  uint64_t offset = address - device_start, end = offset + std::min(size, device_bytes - offset);
  for (uint64_t step; offset < end; offset += step) {
    step = std::min(page_bytes - offset % page_bytes, end - offset);
    set_within_page(offset, step, value);
  }
}

// Makes a whole reservation written, and gives back the memory that its states and bits took.
inline void forget(uint64_t address, uint64_t size) {
  if (!states) return;
  auto clear = [](void* table, uint64_t first, uint64_t count) {
    uintptr_t start = reinterpret_cast<uintptr_t>(table) + first, end = start + count;
    uintptr_t inner = std::min((start + page_bytes - 1) & -page_bytes, end), outer = std::max(end & -page_bytes, inner);
    memset(reinterpret_cast<void*>(start), 0, inner - start);
    memset(reinterpret_cast<void*>(outer), 0, end - outer);
    madvise(reinterpret_cast<void*>(inner), outer - inner, MADV_DONTNEED);
  };
  clear(states, (address - device_start) / page_bytes, size / page_bytes);
  clear(bits, (address - device_start) / 8, size / 8);
}

inline void copy(uint64_t target, uint64_t source, uint64_t size) {
  if (!states || !is_device_memory(target)) return;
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
