// HIP's older brain floating-point type, hip_bfloat16, which is made from a float only on request.
#pragma once

#include <anyhip/float16_formats.h>
#include <anyhip/language.h>

struct hip_bfloat16 {
  unsigned short data;

  enum truncate_t { truncate };

  hip_bfloat16() = default;
  ANYHIP_ANYWHERE explicit hip_bfloat16(float x) : data(anyhip::BFloat16Format::narrow(x)) {}
  ANYHIP_ANYWHERE hip_bfloat16(float x, truncate_t)
      : data(anyhip::BFloat16Format::round(x, anyhip::Rounding::rz)) {}
  template <class... How>
  static ANYHIP_ANYWHERE hip_bfloat16 round_to_bfloat16(float x, How... how) {
    return hip_bfloat16(x, how...);
  }

  ANYHIP_ANYWHERE hip_bfloat16& operator=(float x) { return *this = hip_bfloat16(x); }
  ANYHIP_ANYWHERE operator float() const { return anyhip::BFloat16Format::widen(data); }

#define ANYHIP_OPERATOR(op)                                                         \
  friend ANYHIP_ANYWHERE hip_bfloat16 operator op(hip_bfloat16 a, hip_bfloat16 b) { \
    return hip_bfloat16(float(a) op float(b));                                      \
  }                                                                                 \
  ANYHIP_ANYWHERE hip_bfloat16& operator op##=(float b) { return *this = float(*this) op b; }
  ANYHIP_OPERATOR(+) ANYHIP_OPERATOR(-) ANYHIP_OPERATOR(*) ANYHIP_OPERATOR(/)
#undef ANYHIP_OPERATOR

  ANYHIP_ANYWHERE hip_bfloat16 operator+() const { return *this; }
  ANYHIP_ANYWHERE hip_bfloat16 operator-() const { return hip_bfloat16(-float(*this)); }
  ANYHIP_ANYWHERE hip_bfloat16& operator++() { return *this += 1; }
  ANYHIP_ANYWHERE hip_bfloat16& operator--() { return *this -= 1; }
#define ANYHIP_STEP(op)                           \
  ANYHIP_ANYWHERE hip_bfloat16 operator op(int) { \
    const hip_bfloat16 before = *this;            \
    op* this;                                     \
    return before;                                \
  }
  ANYHIP_STEP(++) ANYHIP_STEP(--)
#undef ANYHIP_STEP
};

namespace std {
ANYHIP_ANYWHERE bool isnan(hip_bfloat16 a) { return (a.data & 0x7fff) > 0x7f80; }
ANYHIP_ANYWHERE bool isinf(hip_bfloat16 a) { return (a.data & 0x7fff) == 0x7f80; }
ANYHIP_ANYWHERE bool iszero(hip_bfloat16 a) { return (a.data & 0x7fff) == 0; }
}  // namespace std
