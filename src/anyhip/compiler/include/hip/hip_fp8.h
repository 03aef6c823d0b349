// 8-bit floating point, singly and packed in twos and fours. These types only convert.
#pragma once
#include <anyhip/hide_macros.h>

#include <hip/hip_bf16.h>

enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };

using __hip_fp8_storage_t = unsigned char;
using __hip_fp8x2_storage_t = unsigned short;
using __hip_fp8x4_storage_t = unsigned int;

namespace anyhip {

// Codes up to Largest are finite, and Infinity is 0 where there is none. A format whose NaN is 0x80
// has no negative zero.
template <int Fraction, int Bias, unsigned Largest, unsigned Infinity, unsigned Nan>
struct Float8Format {
  static ANYHIP_ANYWHERE unsigned char narrow(double x, __hip_saturation_t saturation) {
    if (x != x) return Nan;
    const unsigned sign = bit_cast<unsigned long long>(x) >> 63 << 7;
    const unsigned long long code = NarrowFormat<Fraction, Bias>::encode(x, Rounding::rn);
    if (code == 0 && Nan == 0x80) return 0;
    if (code <= Largest) return sign | code;
    return sign | (saturation == __HIP_SATFINITE ? Largest : Infinity ? Infinity : Nan);
  }

  static ANYHIP_ANYWHERE float widen(unsigned char bits) {
    const unsigned code = bits & 0x7f;
    if (bits == Nan || (code > Largest && code != Infinity)) return __builtin_nanf("");
    const float size = code > Largest ? __builtin_inff() : NarrowFormat<Fraction, Bias>::decode(code);
    return bits >> 7 ? -size : size;
  }
};

#define ANYHIP_IN_FORMAT(kind, call)                                       \
  (kind == __HIP_E4M3        ? Float8Format<3, 7, 0x7e, 0, 0x7f>::call     \
   : kind == __HIP_E5M2      ? Float8Format<2, 15, 0x7b, 0x7c, 0x7f>::call \
   : kind == __HIP_E4M3_FNUZ ? Float8Format<3, 8, 0x7f, 0, 0x80>::call     \
                             : Float8Format<2, 16, 0x7f, 0, 0x80>::call)
ANYHIP_PURE_INSTRUCTION unsigned __anyhip_instruction_to_fp8(float x, bool is_e5m2) {
  return ANYHIP_IN_FORMAT(__hip_fp8_interpretation_t(is_e5m2), narrow(x, __HIP_SATFINITE));
}
ANYHIP_PURE_INSTRUCTION float __anyhip_instruction_from_fp8(unsigned short bits, bool is_e5m2) {
  return ANYHIP_IN_FORMAT(__hip_fp8_interpretation_t(is_e5m2), widen(bits));
}

template <class Number>
ANYHIP_ANYWHERE unsigned to_fp8(Number x, __hip_saturation_t saturation, __hip_fp8_interpretation_t kind) {
  const bool is_float = IsSame<Number, float>::value || sizeof x <= 2;  // Or it becomes one exactly.
  if (is_float && saturation == __HIP_SATFINITE && kind <= __HIP_E5M2) return __anyhip_instruction_to_fp8(x, kind);
  return ANYHIP_IN_FORMAT(kind, narrow(x, saturation));
}
ANYHIP_ANYWHERE float from_fp8(unsigned char bits, __hip_fp8_interpretation_t kind) {
  return kind <= __HIP_E5M2 ? __anyhip_instruction_from_fp8(bits, kind) : ANYHIP_IN_FORMAT(kind, widen(bits));
}
#undef ANYHIP_IN_FORMAT

template <class Pair>
ANYHIP_ANYWHERE unsigned to_fp8x2(Pair a, __hip_saturation_t saturation, __hip_fp8_interpretation_t kind) {
  return to_fp8(a.x, saturation, kind) | to_fp8(a.y, saturation, kind) << 8;
}

template <__hip_fp8_interpretation_t Kind>
struct Float8 {
  __hip_fp8_storage_t __x;

  Float8() = default;
  template <class Number, IfNumber<Number> = 0>
  ANYHIP_ANYWHERE Float8(Number x) : __x(to_fp8(x, __HIP_SATFINITE, Kind)) {}
  ANYHIP_ANYWHERE explicit Float8(__half x) : Float8(float(x)) {}
  ANYHIP_ANYWHERE explicit Float8(__hip_bfloat16 x) : Float8(float(x)) {}

  ANYHIP_ANYWHERE operator float() const { return from_fp8(__x, Kind); }
};

template <__hip_fp8_interpretation_t Kind>
struct Float8x2 {
  __hip_fp8x2_storage_t __x;

  Float8x2() = default;
  template <class Pair, class = decltype(Pair().y)>
  ANYHIP_ANYWHERE Float8x2(Pair a) : __x(to_fp8x2(a, __HIP_SATFINITE, Kind)) {}

  ANYHIP_ANYWHERE operator float2() const { return make_float2(from_fp8(__x, Kind), from_fp8(__x >> 8, Kind)); }
  ANYHIP_ANYWHERE operator __half2() const { return __float22half2_rn(*this); }
};

template <__hip_fp8_interpretation_t Kind>
struct Float8x4 {
  __hip_fp8x4_storage_t __x;

  Float8x4() = default;
  template <class Pair>
  ANYHIP_ANYWHERE Float8x4(Pair low, Pair high)
      : __x(Float8x2<Kind>(low).__x | unsigned(Float8x2<Kind>(high).__x) << 16) {}
  template <class Four, class = decltype(Four().w)>
  ANYHIP_ANYWHERE Float8x4(Four a) : Float8x4(make_double2(a.x, a.y), make_double2(a.z, a.w)) {}

  ANYHIP_ANYWHERE operator float4() const {
    return make_float4(from_fp8(__x, Kind), from_fp8(__x >> 8, Kind), from_fp8(__x >> 16, Kind),
                       from_fp8(__x >> 24, Kind));
  }
};

}  // namespace anyhip

#define ANYHIP_FP8_TYPES(prefix, suffix, kind)            \
  using prefix##_fp8_##suffix = anyhip::Float8<kind>;     \
  using prefix##_fp8x2_##suffix = anyhip::Float8x2<kind>; \
  using prefix##_fp8x4_##suffix = anyhip::Float8x4<kind>;
ANYHIP_FP8_TYPES(__hip, e4m3, __HIP_E4M3)
ANYHIP_FP8_TYPES(__hip, e5m2, __HIP_E5M2)
ANYHIP_FP8_TYPES(__hip, e4m3_fnuz, __HIP_E4M3_FNUZ)
ANYHIP_FP8_TYPES(__hip, e5m2_fnuz, __HIP_E5M2_FNUZ)

#define ANYHIP_TO_FP8(prefix, word, One, Two)                                  \
  ANYHIP_ANYWHERE __hip_fp8_storage_t prefix##_cvt_##word##_to_fp8(            \
      One x, __hip_saturation_t saturation, __hip_fp8_interpretation_t kind) { \
    return anyhip::to_fp8(x, saturation, kind);                                \
  }                                                                            \
  ANYHIP_ANYWHERE __hip_fp8x2_storage_t prefix##_cvt_##word##2_to_fp8x2(       \
      Two a, __hip_saturation_t saturation, __hip_fp8_interpretation_t kind) { \
    return anyhip::to_fp8x2(a, saturation, kind);                              \
  }
#define ANYHIP_FP8_FUNCTIONS(prefix)                                                            \
  ANYHIP_TO_FP8(prefix, float, float, float2)                                                   \
  ANYHIP_TO_FP8(prefix, double, double, double2)                                                \
  ANYHIP_TO_FP8(prefix, halfraw, __half, __half2)                                               \
  ANYHIP_TO_FP8(prefix, bfloat16raw, __hip_bfloat16, __hip_bfloat162)                           \
  ANYHIP_ANYWHERE __half_raw prefix##_cvt_fp8_to_halfraw(__hip_fp8_storage_t bits,              \
                                                         __hip_fp8_interpretation_t kind) {     \
    return __half(anyhip::from_fp8(bits, kind));                                                \
  }                                                                                             \
  ANYHIP_ANYWHERE __half2_raw prefix##_cvt_fp8x2_to_halfraw2(__hip_fp8x2_storage_t bits,        \
                                                             __hip_fp8_interpretation_t kind) { \
    return __half2(anyhip::from_fp8(bits, kind), anyhip::from_fp8(bits >> 8, kind));            \
  }
ANYHIP_FP8_FUNCTIONS(__hip)

#include <anyhip/restore_macros.h>
