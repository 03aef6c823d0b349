// HIP's older brain floating-point type, hip_bfloat16, which is made from a float only on request.
#pragma once
#include <anyhip/hide_macros.h>

#include <anyhip/float16_formats.h>
#include <anyhip/language.h>

struct hip_bfloat16 {
  unsigned short data;

  enum truncate_t { truncate };

  hip_bfloat16() = default;
  ANYHIP_ANYWHERE explicit hip_bfloat16(float x) : data(anyhip::BFloat16Format::narrow(x)) {}
  ANYHIP_ANYWHERE hip_bfloat16(float x, truncate_t) : data(anyhip::BFloat16Format::round(x, anyhip::Rounding::rz)) {}
  template <class... How>
  static ANYHIP_ANYWHERE hip_bfloat16 round_to_bfloat16(float x, How... how) {
    return hip_bfloat16(x, how...);
  }

  ANYHIP_ANYWHERE hip_bfloat16& operator=(float x) { return *this = hip_bfloat16(x); }
  ANYHIP_ANYWHERE operator float() const { return anyhip::BFloat16Format::widen(data); }
};

#define ANYHIP_ARITHMETIC(op)                                                \
  ANYHIP_ANYWHERE hip_bfloat16 operator op(hip_bfloat16 a, hip_bfloat16 b) { \
    return hip_bfloat16(float(a) op float(b));                               \
  }                                                                          \
  ANYHIP_ANYWHERE hip_bfloat16& operator op##=(hip_bfloat16 & a, float b) {  \
    return a = float(a) op b;                                                \
  }
ANYHIP_ARITHMETIC(+)
ANYHIP_ARITHMETIC(-)
ANYHIP_ARITHMETIC(*)
ANYHIP_ARITHMETIC(/)
#undef ANYHIP_ARITHMETIC

#define ANYHIP_COMPARISON(op) \
  ANYHIP_ANYWHERE bool operator op(hip_bfloat16 a, hip_bfloat16 b) { return float(a) op float(b); }
ANYHIP_COMPARISON(==)
ANYHIP_COMPARISON(<)
ANYHIP_COMPARISON(<=)
ANYHIP_COMPARISON(!=)
ANYHIP_COMPARISON(>)
ANYHIP_COMPARISON(>=)
#undef ANYHIP_COMPARISON

#define ANYHIP_SIGN(op)                                                                 \
  ANYHIP_ANYWHERE hip_bfloat16 operator op(hip_bfloat16 a) { return a = op float(a); }  \
  ANYHIP_ANYWHERE hip_bfloat16& operator op##op(hip_bfloat16& a) { return a op## = 1; } \
  ANYHIP_ANYWHERE hip_bfloat16 operator op##op(hip_bfloat16& a, int) {                  \
    const hip_bfloat16 before = a;                                                      \
    op##op a;                                                                           \
    return before;                                                                      \
  }
ANYHIP_SIGN(+)
ANYHIP_SIGN(-)
#undef ANYHIP_SIGN

namespace std {
ANYHIP_ANYWHERE bool isnan(hip_bfloat16 a) { return (a.data & 0x7fff) > 0x7f80; }
ANYHIP_ANYWHERE bool isinf(hip_bfloat16 a) { return (a.data & 0x7fff) == 0x7f80; }
ANYHIP_ANYWHERE bool iszero(hip_bfloat16 a) { return (a.data & 0x7fff) == 0; }
}  // namespace std

#include <anyhip/restore_macros.h>
