// CUDA's older names for arithmetic on doubles, which take the rounding as an argument.
#pragma once
#define ANYHIP_CUDA_HEADER 1

#include <anyhip/language.h>
#include <device_types.h>

#ifdef __ANYHIP_KERNELS__
#define ANYHIP_BY_MODE(name, ...)                          \
  (mode == cudaRoundZero     ? __##name##_rz<Later>(__VA_ARGS__) \
   : mode == cudaRoundPosInf ? __##name##_ru<Later>(__VA_ARGS__) \
   : mode == cudaRoundMinInf ? __##name##_rd<Later>(__VA_ARGS__) \
                             : __##name##_rn<Later>(__VA_ARGS__))
#define ANYHIP_OPERATION(name)                                                                      \
  template <class Later = double> ANYHIP_DEVICE double name(double a, double b, cudaRoundMode mode = cudaRoundNearest) { \
    return ANYHIP_BY_MODE(name, a, b);                                                              \
  }
#define ANYHIP_CONVERSION(name, To, From, usual)                                        \
  template <class Later = To> ANYHIP_DEVICE To name(From x, cudaRoundMode mode = usual) { \
    return ANYHIP_BY_MODE(name, x);                                                     \
  }
#define ANYHIP_BOTH_WAYS(word, Integer)                            \
  ANYHIP_CONVERSION(double2##word, Integer, double, cudaRoundZero) \
  ANYHIP_CONVERSION(word##2double, double, Integer, cudaRoundNearest)
ANYHIP_OPERATION(dadd)
ANYHIP_OPERATION(dsub)
ANYHIP_OPERATION(dmul)
ANYHIP_BOTH_WAYS(int, int)
ANYHIP_BOTH_WAYS(uint, unsigned)
ANYHIP_BOTH_WAYS(ll, long long)
ANYHIP_BOTH_WAYS(ull, unsigned long long)
#undef ANYHIP_BOTH_WAYS
#undef ANYHIP_CONVERSION
#undef ANYHIP_OPERATION
#undef ANYHIP_BY_MODE

template <class = void>
ANYHIP_DEVICE double float2double(float x, cudaRoundMode = cudaRoundNearest) {
  return x;
}
#endif
