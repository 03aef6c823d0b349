// CUDA's names for 8-bit floating point.
#pragma once
#include <anyhip/hide_macros.h>
#define ANYHIP_CUDA_HEADER 1

#include <cuda_bf16.h>
#include <device_types.h>
#include <hip/hip_fp8.h>

using __nv_fp8_interpretation_t = __hip_fp8_interpretation_t;
using __nv_saturation_t = __hip_saturation_t;
using __nv_fp8_storage_t = __hip_fp8_storage_t;
using __nv_fp8x2_storage_t = __hip_fp8x2_storage_t;
using __nv_fp8x4_storage_t = __hip_fp8x4_storage_t;

constexpr __nv_fp8_interpretation_t __NV_E4M3 = __HIP_E4M3, __NV_E5M2 = __HIP_E5M2;
constexpr __nv_saturation_t __NV_NOSAT = __HIP_NOSAT, __NV_SATFINITE = __HIP_SATFINITE;

// Libraries declare these ahead as structs.
#define ANYHIP_STRUCT(name, Base, kind) \
  struct name : anyhip::Base<kind> { using Base::Base; };
#define ANYHIP_STRUCTS(suffix, kind)                   \
  ANYHIP_STRUCT(__nv_fp8_##suffix, Float8, kind)       \
  ANYHIP_STRUCT(__nv_fp8x2_##suffix, Float8x2, kind)   \
  ANYHIP_STRUCT(__nv_fp8x4_##suffix, Float8x4, kind)
ANYHIP_STRUCTS(e4m3, __HIP_E4M3)
ANYHIP_STRUCTS(e5m2, __HIP_E5M2)
#undef ANYHIP_STRUCTS
#undef ANYHIP_STRUCT

ANYHIP_FP8_FUNCTIONS(__nv)

// E8M0 is a power of two, with no sign and no zero. It rounds up for cudaRoundPosInf, and else down.

ANYHIP_ANYWHERE __nv_fp8_storage_t __nv_cvt_double_to_e8m0(double x, __nv_saturation_t saturation,
                                                           cudaRoundMode rounding) {
  if (x != x) return 0xff;
  const unsigned long long size = anyhip::bit_cast<unsigned long long>(x) << 1 >> 1;
  const int code = int((size + (rounding == cudaRoundPosInf ? ~0ull >> 12 : 0)) >> 52) - 1023 + 127;
  const bool stays_finite = saturation == __NV_SATFINITE || (rounding != cudaRoundPosInf && !__builtin_isinf(x));
  return code < 0 ? 0 : code < 0xff ? code : stays_finite ? 0xfe : 0xff;
}
ANYHIP_ANYWHERE __nv_fp8_storage_t __nv_cvt_float_to_e8m0(float x, __nv_saturation_t saturation,
                                                          cudaRoundMode rounding) {
  return __nv_cvt_double_to_e8m0(x, saturation, rounding);
}
ANYHIP_ANYWHERE __nv_fp8_storage_t __nv_cvt_bfloat16raw_to_e8m0(__nv_bfloat16 x, __nv_saturation_t saturation,
                                                                cudaRoundMode rounding) {
  return __nv_cvt_double_to_e8m0(float(x), saturation, rounding);
}
#define ANYHIP_TO_PAIR(word, Two)                                                          \
  ANYHIP_ANYWHERE __nv_fp8x2_storage_t __nv_cvt_##word##_to_e8m0x2(                        \
      Two a, __nv_saturation_t saturation, cudaRoundMode rounding) {                       \
    return __nv_cvt_double_to_e8m0(a.x, saturation, rounding) |                            \
           __nv_cvt_double_to_e8m0(a.y, saturation, rounding) << 8;                        \
  }
ANYHIP_TO_PAIR(float2, float2)
ANYHIP_TO_PAIR(double2, double2)
ANYHIP_TO_PAIR(bfloat162raw, __nv_bfloat162)
#undef ANYHIP_TO_PAIR

ANYHIP_ANYWHERE __nv_bfloat16_raw __nv_cvt_e8m0_to_bf16raw(__nv_fp8_storage_t code) {
  return __ushort_as_bfloat16(code == 0xff ? 0x7fff : code ? code << 7 : 0x40);
}
ANYHIP_ANYWHERE __nv_bfloat162_raw __nv_cvt_e8m0x2_to_bf162raw(__nv_fp8x2_storage_t codes) {
  return __nv_bfloat162(__nv_cvt_e8m0_to_bf16raw(codes), __nv_cvt_e8m0_to_bf16raw(codes >> 8));
}

struct __nv_fp8_e8m0 {
  __nv_fp8_storage_t __x;

  __nv_fp8_e8m0() = default;
  ANYHIP_ANYWHERE explicit __nv_fp8_e8m0(double x) : __x(__nv_cvt_double_to_e8m0(x, __NV_SATFINITE, cudaRoundPosInf)) {}
  ANYHIP_ANYWHERE operator float() const { return __nv_bfloat16(__nv_cvt_e8m0_to_bf16raw(__x)); }
};

struct __nv_fp8x2_e8m0 {
  __nv_fp8x2_storage_t __x;

  __nv_fp8x2_e8m0() = default;
  ANYHIP_ANYWHERE explicit __nv_fp8x2_e8m0(float2 a)
      : __x(__nv_cvt_float2_to_e8m0x2(a, __NV_SATFINITE, cudaRoundPosInf)) {}
  ANYHIP_ANYWHERE operator float2() const { return __nv_bfloat162(__nv_cvt_e8m0x2_to_bf162raw(__x)); }
};

#include <anyhip/restore_macros.h>
