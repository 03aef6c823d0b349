// The builtins of AMD's compiler that rocPRIM and its users call, beside those of warp.h and threads.h.
#pragma once

#include <anyhip/threads.h>
#include <anyhip/warp.h>

// AMD's runtime header brings this, and rocPRIM counts on it for std::chrono.
#ifndef __HIPCC_RTC__
#include <thread>
#endif

// rocPRIM's and hipCUB's code for cache modifiers is AMD's assembly.
#ifndef ROCPRIM_THREAD_LOAD_USE_CACHE_MODIFIERS
#define ROCPRIM_THREAD_LOAD_USE_CACHE_MODIFIERS 0
#endif
#ifndef ROCPRIM_THREAD_STORE_USE_CACHE_MODIFIERS
#define ROCPRIM_THREAD_STORE_USE_CACHE_MODIFIERS 0
#endif
#ifndef HIPCUB_THREAD_LOAD_USE_CACHE_MODIFIERS
#define HIPCUB_THREAD_LOAD_USE_CACHE_MODIFIERS 0
#endif
#ifndef HIPCUB_THREAD_STORE_USE_CACHE_MODIFIERS
#define HIPCUB_THREAD_STORE_USE_CACHE_MODIFIERS 0
#endif

// The scope is "singlethread", "wavefront", "workgroup", "agent", or "" for the system.
template <class... Spaces>
ANYHIP_DEVICE void __builtin_amdgcn_fence(int, const char* scope, Spaces...) {
  if (scope[0] == 'a')
    __threadfence();
  else if (scope[0] == 0 || scope[0] == 'o')
    __threadfence_system();
  else
    __threadfence_block();
}

// Code waits for its accesses to finish so that others see them in order.
ANYHIP_DEVICE void __builtin_amdgcn_s_waitcnt(int) { __threadfence(); }
ANYHIP_DEVICE void __builtin_amdgcn_sched_barrier(int) {}

template <class Type>
ANYHIP_DEVICE Type __builtin_amdgcn_readlane(Type value, int lane) {
  return __shfl(value, lane);
}

// Lanes are named by four times their number. One reads the lane that it names.
template <class = void>
ANYHIP_DEVICE int __builtin_amdgcn_ds_bpermute(int address, int value) {
  return __shfl(value, address >> 2);
}

// Each writes to the lane that it names. The highest writer wins, and with none a lane gets 0.
template <class = void>
ANYHIP_DEVICE int __builtin_amdgcn_ds_permute(int address, int value) {
  const unsigned lane = __lane_id(), target = unsigned(address) >> 2;
  unsigned long long writers = __activemask();
#pragma unroll
  for (unsigned bit = 1; bit < warpSize; bit *= 2) {
    const unsigned long long set = __ballot(target & bit);
    writers &= lane & bit ? set : ~set;
  }
  const int written = __shfl(value, writers ? 63 - __builtin_clzll(writers) : lane);
  return writers ? written : 0;
}

// With its top bit set, the pattern has a source for each lane of four. Otherwise it has three
// masks of 5 bits, to apply to the lane's number with and, or and xor.
template <class = void>
ANYHIP_DEVICE int __builtin_amdgcn_ds_swizzle(int value, int pattern) {
  const unsigned lane = __lane_id();
  const unsigned in_four = (lane & ~3u) | (pattern >> 2 * (lane & 3) & 3);
  const unsigned masked = (lane & 32) | ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
  return __shfl(value, pattern & 0x8000 ? in_four : masked);
}

namespace anyhip {

// The lane that a data-parallel move reads, or -1. A row is 16 lanes.
ANYHIP_DEVICE int moved_from(int lane, int control) {
  const int row = lane & ~15, place = lane & 15, by = control & 15;
  if (control < 0x100) return (lane & ~3) | (control >> 2 * (lane & 3) & 3);
  switch (control >> 4) {
    case 0x10: return place + by < 16 ? lane + by : -1;
    case 0x11: return place >= by ? lane - by : -1;
    case 0x12: return row | ((place - by) & 15);
    case 0x15: return row | by;
    case 0x16: return lane ^ by;
  }
  switch (control) {
    case 0x130: return lane + 1 < warpSize ? lane + 1 : -1;
    case 0x134: return (lane + 1) % warpSize;
    case 0x138: return lane - 1;
    case 0x13c: return (lane + warpSize - 1) % warpSize;
    case 0x140: return lane ^ 15;
    case 0x141: return lane ^ 7;
    case 0x142: return row - 1;
    case 0x143: return lane < 32 ? -1 : 31;
  }
  return -1;
}

}  // namespace anyhip

// A lane keeps `old` if its row or its four is masked off. With nothing to read it does too, or gets 0.
template <class Type>
ANYHIP_DEVICE Type __builtin_amdgcn_update_dpp(anyhip::Same<Type> old, Type value, int control, int rows, int fours,
                                               bool zeros) {
  const int lane = __lane_id(), source = anyhip::moved_from(lane, control);
  const unsigned long long active = __activemask();
  const bool found = source >= 0 && (active >> source & 1);
  const Type moved = __shfl(value, found ? source : lane);
  if (!(rows >> lane / 16 & fours >> lane % 16 / 4 & 1)) return old;
  return found ? moved : zeros ? Type() : old;
}
template <class Type>
ANYHIP_DEVICE Type __builtin_amdgcn_mov_dpp(Type value, int control, int rows, int fours, bool zeros) {
  return __builtin_amdgcn_update_dpp(value, value, control, rows, fours, zeros);
}
