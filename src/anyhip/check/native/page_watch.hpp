// Sees the host touch pinned, managed and device memory, by protecting its pages.
//
// A fault is noted, and its instruction then runs alone, under the processor's trap flag, with the
// page open. That takes microseconds, so there is a budget. Without it a fault leaves its page open.
#pragma once

#include <Python.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>

#include "journal.hpp"
#include "slice_table.hpp"
#include "twins.hpp"
#include "x86_operand.hpp"

namespace anyhip::page_watch {

constexpr uintptr_t slice_bytes = 32 << 20;      // Pinned and managed memory is mapped in these.
constexpr int writes_flag = 1, atomic_flag = 2;  // As in compiler/instrument/access_kinds.py.
constexpr int trap_flag = 0x100, write_fault = 2;
constexpr int most_steps = 1 << 14, steps_per_arming = 256, steps_per_page = 2100, evaluations_per_arming = 16;

// What the host may do with a page, each allowing less than the one before.
enum Level : uint16_t { unallocated_page, open_page, read_only_page, closed_page };
constexpr int protections[] = {PROT_NONE, PROT_READ | PROT_WRITE, PROT_READ, PROT_NONE};

struct Page {
  Level level : 2;
  uint16_t steps : 14;
};

using Pages = SliceTable<Page[slice_bytes / page_bytes], slice_bytes>;

// The lock guards everything here. A thread holds it from a fault to the trap that follows.
inline std::atomic<pthread_t> holder{0};
inline bool forked;
inline std::atomic<int64_t> device_evaluations_left{16};
inline int steps_left = most_steps, evaluations_left;
inline uintptr_t stepping[8], last_instruction, last_page;  // One instruction may open several.
inline size_t stepping_count;
inline struct sigaction displaced_trap;

inline void lock() {
  for (pthread_t none = 0; !holder.compare_exchange_strong(none, pthread_self()); none = 0) sched_yield();
}
inline void unlock() { holder.store(0); }

inline Page& page_at(uintptr_t address) { return (*Pages::find(address))[address % slice_bytes / page_bytes]; }

inline void protect(uintptr_t start, uintptr_t size, Level level) {
  if (mprotect(reinterpret_cast<void*>(start), size, protections[level]) && level == open_page) {
    // The process has too many mappings. Seeing nothing for a while is better than a crash.
    twins::open_all(region_start, device_start);
  }
}

inline void on_trap(int signal, siginfo_t* info, void* context) {
  if (holder.load() != pthread_self()) {
    if (displaced_trap.sa_flags & SA_SIGINFO) return displaced_trap.sa_sigaction(signal, info, context);
    if (displaced_trap.sa_handler == SIG_IGN) return;
    if (displaced_trap.sa_handler != SIG_DFL) return displaced_trap.sa_handler(signal);
    ::signal(signal, SIG_DFL);
    raise(signal);
    return;
  }
  static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL] &= ~trap_flag;
  while (stepping_count) {
    uintptr_t page = stepping[--stepping_count];
    protect(page, page_bytes, page_at(page).level);
  }
  unlock();
}

inline void ensure_trap_handler() {
  struct sigaction ours = {}, before;
  ours.sa_sigaction = on_trap;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  sigaction(SIGTRAP, &ours, &before);
  if (before.sa_sigaction != on_trap) displaced_trap = before;
}

// Device memory is always closed. A fault opens its page, until the checker closes that again.
inline bool on_device_fault(uintptr_t address, const greg_t* registers) {
  int saved = errno;
  bool writes = registers[REG_ERR] & write_fault;
  if (!forked && current_serial() != in_kernel) {
    int bytes = operand_of(reinterpret_cast<const uint8_t*>(registers[REG_RIP])).bytes;
    journal.add_access(current_serial(), writes_flag * writes, registers[REG_RIP], false, {address, address + bytes});
    if (device_evaluations_left-- > 0 && !PyGILState_Check()) journal.await_evaluation();
  }
  void* page = reinterpret_cast<void*>(address & -page_bytes);
  // Where the process has too many mappings, seeing nothing is better than a crash.
  bool is_open =
      !mprotect(page, page_bytes, protections[open_page]) || twins::open_all(device_start, device_start + device_bytes);
  errno = saved;
  return is_open;
}

inline bool on_fault(const siginfo_t* info, void* raw) {
  auto address = reinterpret_cast<uintptr_t>(info->si_addr);
  if (info->si_code != SEGV_ACCERR || !is_watched(address)) return false;
  if (is_device_memory(address)) return on_device_fault(address, static_cast<ucontext_t*>(raw)->uc_mcontext.gregs);
  if (!Pages::find(address) || page_at(address).level == unallocated_page) return false;
  if (forked) return protect(address & -page_bytes, page_bytes, open_page), true;
  auto& context = *static_cast<ucontext_t*>(raw);
  greg_t* registers = context.uc_mcontext.gregs;
  uint64_t serial = current_serial();
  uintptr_t instruction = registers[REG_RIP], start = address & -page_bytes;
  bool writes = registers[REG_ERR] & write_fault, again = holder.load() == pthread_self();
  int saved = errno;
  if (serial != in_kernel) {  // A kernel comes here only through `printf`.
    Operand operand = operand_of(reinterpret_cast<const uint8_t*>(instruction));
    // As in kernels, the read that gives a compare-and-swap its expected value counts as atomic.
    operand.is_atomic |= !writes && precedes_swap(reinterpret_cast<const uint8_t*>(instruction));
    // A vector that faults at a page's start has often begun in the page before.
    int bytes = address == start && operand.bytes > 8 ? 1 : operand.bytes;
    int flags = writes_flag * writes | atomic_flag * operand.is_atomic;
    journal.add_access(serial, flags, instruction, false, {address, address + bytes});
  }
  if (!again) {
    lock();
    bool is_new = std::exchange(last_instruction, instruction) != instruction;
    is_new |= std::exchange(last_page, start) != start;
    if (is_new && evaluations_left > 0 && !PyGILState_Check()) {
      --evaluations_left;
      unlock();
      journal.await_evaluation();
      lock();
    }
  }
  Page& page = page_at(address);
  bool steps = steps_left > 0 && page.steps < steps_per_page && !sigismember(&context.uc_sigmask, SIGTRAP);
  if (steps && stepping_count < std::size(stepping)) {
    --steps_left, ++page.steps;
    stepping[stepping_count++] = start;
    protect(start, page_bytes, open_page);
    ensure_trap_handler();
    registers[REG_EFL] |= trap_flag;
  } else {
    page.level = std::min(page.level, writes ? open_page : read_only_page);
    protect(start, page_bytes, page.level);
    if (!again) unlock();
  }
  errno = saved;
  return true;
}

// Sets the level of the pages under a range or, with `only_raise`, makes it at least that.
inline void set_level(uintptr_t start, uintptr_t end, Level level, bool only_raise) {
  lock();
  uintptr_t run = start &= -page_bytes;
  for (; start < end; start += page_bytes) {
    // Work may be watched for longer than its memory lives.
    Level old = Pages::find(start) ? page_at(start).level : level;
    if (only_raise ? old < level : old != level) {
      page_at(start) = {level, 0};
    } else {
      if (run < start) protect(run, start - run, level);
      run = start + page_bytes;
    }
  }
  if (run < start) protect(run, start - run, level);
  if (level > open_page) {
    steps_left = std::min(steps_left + steps_per_arming, most_steps);
    evaluations_left = evaluations_per_arming, last_page = 0;
  }
  unlock();
}

// Before any page is protected.
inline void prepare() {
  call_stack();  // Its first call loads a library.
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
}

// Its pages are unallocated.
inline bool map_slice(uintptr_t start) {
  return Pages::add(start, start + slice_bytes) && twins::map(start, slice_bytes);
}

inline void unmap_slice(uintptr_t start) {
  twins::unmap(start, slice_bytes);
  lock();
  Pages::remove(start, start + slice_bytes);
  unlock();
}

// Gives a managed variable's pages a twin.
inline void adopt(uintptr_t start, uintptr_t end) {
  memcpy(twins::at(for_device(start)), twins::at(start), end - start);
  for (uintptr_t from = start, to; from < end; from = to) {
    to = std::min(end, (from + slice_bytes) & -slice_bytes);
    twins::share(from, to - from);
  }
  set_level(start, end, open_page, false);
}

inline void discard(uintptr_t start, uintptr_t end) {
  set_level(start, end, unallocated_page, false);
  madvise(reinterpret_cast<void*>(start + region_bytes), end - start, MADV_REMOVE);
}

}  // namespace anyhip::page_watch
