// What the lanes of a warp do together: votes, matches, shuffles and reductions.
// A function without _sync acts among the lanes that are active.
#pragma once

#include <anyhip/primitives.h>
#include <anyhip/traits.h>

#ifndef __ANYHIP_WARP_SIZE__
#define __ANYHIP_WARP_SIZE__ 32
#endif

constexpr int warpSize = __ANYHIP_WARP_SIZE__;
#ifndef ANYHIP_CUDA_DIALECT
#define __AMDGCN_WAVEFRONT_SIZE __ANYHIP_WARP_SIZE__
#define __AMDGCN_WAVEFRONT_SIZE__ __ANYHIP_WARP_SIZE__
// The devices' gcnArchName. rocPRIM chooses a launch's tiles by that, and the kernel's by this.
#if defined(__ANYHIP_DEVICE__) && __ANYHIP_WARP_SIZE__ == 64
#define __amdgcn_processor__ "gfx900"
#elif defined(__ANYHIP_DEVICE__)
#define __amdgcn_processor__ "gfx1030"
#endif
#endif

namespace anyhip {

// HIP's masks have room for 64 lanes. Bits past the warp's size are ignored, and 0 in results.
#ifdef ANYHIP_CUDA_DIALECT
using LaneMask = __anyhip_lanes;
#else
using LaneMask = unsigned long long;
#endif

using Lanes = __anyhip_lanes;
constexpr unsigned last_lane = __ANYHIP_WARP_SIZE__ - 1;
constexpr Lanes all_lanes = ~Lanes{0};

ANYHIP_DEVICE Lanes lanes_below() { return (Lanes{1} << __anyhip_lane()) - 1; }
ANYHIP_DEVICE unsigned count_lanes(Lanes lanes) { return __builtin_popcountg(lanes); }
ANYHIP_DEVICE unsigned first_lane(Lanes lanes) { return __builtin_ctzg(lanes); }

// The highest lane number within a segment of `width`. A program that assumes wider warps than it
// has would get wrong results in silence.
ANYHIP_DEVICE unsigned last_of_segment(int width) {
  if (width > __ANYHIP_WARP_SIZE__) {
    __anyhip_assert_fail(
        "a shuffle is no wider than the warp. Use warpSize for its width, or get warps of 64 on the CPU with "
        "-mwavefrontsize64",
        __FILE_NAME__, __LINE__, "__shfl");
  }
  return (width - 1) & last_lane;
}

// Any type moves, a word at a time.
template <class Type>
ANYHIP_DEVICE Type shuffle(Lanes mask, Type value, unsigned source) {
  unsigned words[(sizeof(Type) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof value);
#pragma unroll
  for (unsigned& word : words) word = __anyhip_shuffle(mask, word, source);
  __builtin_memcpy(static_cast<void*>(&value), words, sizeof value);
  return value;
}

// The lane that each kind of shuffle reads. Lanes form segments of `width`; one whose source is
// out of reach reads itself. `last` is the highest lane number within a segment.
ANYHIP_DEVICE unsigned source(unsigned lane, unsigned last, unsigned index) {
  return (lane & (last_lane - last)) | (index & last);
}
ANYHIP_DEVICE unsigned source_up(unsigned lane, unsigned last, unsigned by) {
  return by <= (lane & last) ? lane - by : lane;
}
ANYHIP_DEVICE unsigned source_down(unsigned lane, unsigned last, unsigned by) {
  return by <= (~lane & last) ? lane + by : lane;
}
ANYHIP_DEVICE unsigned source_xor(unsigned lane, unsigned last, unsigned flip) {
  return (lane ^ flip) <= (lane | last) ? lane ^ flip : lane;
}

// Combines the values of the lanes in `mask`, each of which gets the result.
template <class Type, class Combine>
ANYHIP_DEVICE Type reduce_lanes(Lanes mask, Type value, Combine combine) {
  Type total = shuffle(mask, value, first_lane(mask));
  for (Lanes rest = mask & (mask - 1); rest; rest &= rest - 1)
    total = combine(total, shuffle(mask, value, first_lane(rest)));
  return total;
}

}  // namespace anyhip

ANYHIP_DEVICE unsigned __lane_id() { return __anyhip_lane(); }
ANYHIP_DEVICE anyhip::LaneMask __lanemask_lt() { return anyhip::lanes_below(); }
ANYHIP_DEVICE anyhip::LaneMask __lanemask_eq() { return anyhip::Lanes{1} << __lane_id(); }
ANYHIP_DEVICE anyhip::LaneMask __lanemask_gt() { return ~anyhip::Lanes{1} << __lane_id(); }
ANYHIP_DEVICE anyhip::LaneMask __activemask() { return __anyhip_active_mask(); }

// The _sync functions are templates because HIP programs written before HIP had them define their
// own.
#define ANYHIP_SYNC template <class = void> ANYHIP_DEVICE

ANYHIP_SYNC void __syncwarp(anyhip::LaneMask mask = anyhip::all_lanes) { __anyhip_warp_sync(mask); }

ANYHIP_SYNC anyhip::LaneMask __ballot_sync(anyhip::LaneMask mask, int predicate) {
  return __anyhip_ballot(mask, predicate != 0);
}
ANYHIP_SYNC int __any_sync(anyhip::LaneMask mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
ANYHIP_SYNC int __all_sync(anyhip::LaneMask mask, int predicate) { return !__any_sync(mask, !predicate); }
ANYHIP_SYNC int __uni_sync(anyhip::LaneMask mask, int predicate) {
  return __all_sync(mask, predicate) | !__any_sync(mask, predicate);
}
ANYHIP_DEVICE anyhip::LaneMask __ballot(int predicate) { return __ballot_sync(__activemask(), predicate); }
ANYHIP_DEVICE anyhip::LaneMask __ballot64(int predicate) { return __ballot(predicate); }
ANYHIP_DEVICE int __any(int predicate) { return __any_sync(__activemask(), predicate); }
ANYHIP_DEVICE int __all(int predicate) { return __all_sync(__activemask(), predicate); }

template <class Type>
ANYHIP_DEVICE anyhip::LaneMask __match_any_sync(anyhip::LaneMask mask, Type value) {
  static_assert(sizeof(Type) <= 8, "lanes can match values of at most 8 bytes");
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  return __anyhip_match(mask, bits);
}
template <class Type>
ANYHIP_DEVICE anyhip::LaneMask __match_all_sync(anyhip::LaneMask mask, Type value, int* all) {
  const anyhip::LaneMask present = __ballot_sync(mask, true);
  *all = __match_any_sync(mask, value) == present;
  return *all ? mask : 0;
}
template <class Type>
ANYHIP_DEVICE anyhip::LaneMask __match_any(Type value) {
  return __match_any_sync(__activemask(), value);
}
template <class Type>
ANYHIP_DEVICE anyhip::LaneMask __match_all(Type value, int* all) {
  return __match_all_sync(__activemask(), value, all);
}

#define ANYHIP_SHUFFLE(kind, Operand)                                                              \
  template <class Type> ANYHIP_DEVICE Type __shfl##kind##_sync(                           \
      anyhip::LaneMask mask, Type value, Operand operand, int width = warpSize) {             \
    return anyhip::shuffle(mask, value,                                                   \
                           anyhip::source##kind(__lane_id(), anyhip::last_of_segment(width), operand)); \
  }                                                                                       \
  template <class Type>                                                                   \
  ANYHIP_DEVICE Type __shfl##kind(Type value, Operand operand, int width = warpSize) {        \
    return __shfl##kind##_sync(__activemask(), value, operand, width);                    \
  }
ANYHIP_SHUFFLE(, int)
ANYHIP_SHUFFLE(_up, unsigned)
ANYHIP_SHUFFLE(_down, unsigned)
ANYHIP_SHUFFLE(_xor, int)
#undef ANYHIP_SHUFFLE

ANYHIP_INSTRUCTION(convergent)
__device__ unsigned __anyhip_instruction_reduce(anyhip::Lanes mask, unsigned value, anyhip::Reduction how) {
  const auto combine = [how](unsigned a, unsigned b) {
    using How = anyhip::Reduction;
    if (how == How::sum) return a + b;
    if (how == How::least || how == How::most) return (a < b) == (how == How::least) ? a : b;
    if (how == How::signed_least || how == How::signed_most)
      return (int(a) < int(b)) == (how == How::signed_least) ? a : b;
    return how == How::all_bits ? a & b : how == How::any_bits ? a | b : a ^ b;
  };
  mask = __anyhip_ballot(mask, true);
  if (mask != anyhip::all_lanes) return anyhip::reduce_lanes(mask, value, combine);
  for (unsigned flip = warpSize / 2; flip; flip /= 2)
    value = combine(value, __anyhip_shuffle(anyhip::all_lanes, value, __lane_id() ^ flip));
  return value;
}

// A number narrower than int is promoted first.
#define ANYHIP_REDUCE(name, of_unsigned, of_int, result) \
  template <class Narrow> \
  ANYHIP_DEVICE auto __reduce_##name##_sync(anyhip::LaneMask mask, Narrow value) -> decltype(+value) { \
    using Type = decltype(+value); \
    if (anyhip::IsSame<Type, int>::value) return int(__anyhip_instruction_reduce(mask, value, anyhip::Reduction::of_int)); \
    if (anyhip::IsSame<Type, unsigned>::value) return __anyhip_instruction_reduce(mask, value, anyhip::Reduction::of_unsigned); \
    return anyhip::reduce_lanes(__ballot_sync(mask, true), +value, [](Type a, Type b) -> Type { return result; });  \
  }
ANYHIP_REDUCE(add, sum, sum, a + b)
ANYHIP_REDUCE(min, least, signed_least, b < a ? b : a)
ANYHIP_REDUCE(max, most, signed_most, a < b ? b : a)
ANYHIP_REDUCE(and, all_bits, all_bits, a& b)
ANYHIP_REDUCE(or, any_bits, any_bits, a | b)
ANYHIP_REDUCE(xor, odd_bits, odd_bits, a ^ b)
#undef ANYHIP_REDUCE
#undef ANYHIP_SYNC

// The builtins of AMD's compiler that mean something on any device.
ANYHIP_DEVICE void __builtin_amdgcn_wave_barrier() { __syncwarp(__activemask()); }
ANYHIP_DEVICE unsigned __builtin_amdgcn_wavefrontsize() { return warpSize; }
ANYHIP_DEVICE unsigned __builtin_amdgcn_mbcnt_lo(unsigned mask, unsigned base) {
  return base + __builtin_popcount(mask & anyhip::lanes_below());
}
ANYHIP_DEVICE unsigned __builtin_amdgcn_mbcnt_hi(unsigned mask, unsigned base) {
  return base + __builtin_popcount(mask & (unsigned long long)anyhip::lanes_below() >> 32);
}
template <class Type>
ANYHIP_DEVICE Type __builtin_amdgcn_readfirstlane(Type value) {
  const anyhip::Lanes active = __activemask();
  return anyhip::shuffle(active, value, anyhip::first_lane(active));
}
