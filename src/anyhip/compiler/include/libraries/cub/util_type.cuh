// CCCL's header, and the small helpers that CUDA 12's CUB has and CCCL 3 has dropped.
#pragma once

#include_next <cub/util_type.cuh>

CUB_NAMESPACE_BEGIN
template <int Value>
struct Int2Type {
  enum { VALUE = Value };
};

template <class Type>
struct FpLimits {
  static _CCCL_HOST_DEVICE Type Max() { return ::cuda::std::numeric_limits<Type>::max(); }
  static _CCCL_HOST_DEVICE Type Lowest() { return ::cuda::std::numeric_limits<Type>::lowest(); }
};

template <class Dividend, class Divisor>
_CCCL_HOST_DEVICE constexpr Dividend DivideAndRoundUp(Dividend dividend, Divisor divisor) {
  return dividend / divisor + (dividend % divisor != 0);
}
CUB_NAMESPACE_END

#ifndef CUB_QUOTIENT_CEILING
#define CUB_QUOTIENT_FLOOR(a, b) ((a) / (b))
#define CUB_QUOTIENT_CEILING(a, b) CUB_QUOTIENT_FLOOR((a) - 1 + (b), b)
#define CUB_ROUND_DOWN_NEAREST(a, b) ((b) * CUB_QUOTIENT_FLOOR(a, b))
#define CUB_ROUND_UP_NEAREST(a, b) ((b) * CUB_QUOTIENT_CEILING(a, b))
#endif
