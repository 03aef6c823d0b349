// The two 16-bit floating-point formats, as conversions between their bits and wider numbers.
#pragma once

#include <anyhip/rounding.h>

namespace anyhip {

template <int Fraction, int Bias>
struct Float16Format {
  static constexpr unsigned infinity = 0x7fff >> Fraction << Fraction;

  static ANYHIP_ANYWHERE unsigned short round(double x, Rounding mode) {
    if (x != x) return 0x7fff;
    const unsigned sign = bit_cast<unsigned long long>(x) >> 63 << 15;
    const unsigned long long code = NarrowFormat<Fraction, Bias>::encode(x, mode);
    if (code < infinity) return sign | code;
    const bool away = mode == Rounding::rn || mode == (sign ? Rounding::rd : Rounding::ru);
    return sign | (away || __builtin_isinf(x) ? infinity : infinity - 1);
  }
};

// Devices convert in hardware. Host code does without _Float16, which needs a recent libgcc.
struct HalfFormat : Float16Format<10, 15> {
#ifdef __ANYHIP_DEVICE__
  static ANYHIP_ANYWHERE unsigned short narrow(float x) { return bit_cast<unsigned short>(_Float16(x)); }
  static ANYHIP_ANYWHERE float widen(unsigned short bits) { return bit_cast<_Float16>(bits); }
  static ANYHIP_ANYWHERE unsigned short fma(unsigned short a, unsigned short b, unsigned short c) {
    return bit_cast<unsigned short>(
        __builtin_fmaf16(bit_cast<_Float16>(a), bit_cast<_Float16>(b), bit_cast<_Float16>(c)));
  }
#else
  static ANYHIP_ANYWHERE unsigned short narrow(float x) { return round(x, Rounding::rn); }
  static ANYHIP_ANYWHERE float widen(unsigned short bits) {
    const unsigned code = bits & 0x7fff;
    const float size = code < infinity    ? NarrowFormat<10, 15>::decode(code)
                       : code == infinity ? __builtin_inff()
                                          : __builtin_nanf("");
    return bits >> 15 ? -size : size;
  }
  static ANYHIP_ANYWHERE unsigned short fma(unsigned short a, unsigned short b, unsigned short c) {
    return round(double(widen(a)) * widen(b) + widen(c), Rounding::rn);
  }
#endif
};

// A bfloat16 is the top half of a float.
ANYHIP_PURE_INSTRUCTION unsigned short __anyhip_instruction_to_bfloat16(float x) {
  const unsigned bits = bit_cast<unsigned>(x);
  return bits << 1 > 0xff000000 ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
ANYHIP_PURE_INSTRUCTION float __anyhip_instruction_from_bfloat16(unsigned short bits) {
  return bit_cast<float>(unsigned(bits) << 16);
}
ANYHIP_PURE_INSTRUCTION unsigned short __anyhip_instruction_fma_bfloat16(unsigned short a, unsigned short b,
                                                                         unsigned short c) {
  const auto widen = __anyhip_instruction_from_bfloat16;
  float nearest = __builtin_fmaf(widen(a), widen(b), widen(c));
  if ((bit_cast<unsigned>(nearest) & 0xffff) == 0x8000) {
    // Halfway between two results. What the first rounding lost decides.
    const double product = double(widen(a)) * widen(b), sum = product + widen(c);
    const double error = (sum - nearest) + sum_error<double>(product, widen(c), sum);
    nearest = redirect(nearest, error, error > 0 ? Rounding::ru : Rounding::rd);
  }
  return __anyhip_instruction_to_bfloat16(nearest);
}

struct BFloat16Format : Float16Format<7, 127> {
  static ANYHIP_ANYWHERE unsigned short narrow(float x) { return __anyhip_instruction_to_bfloat16(x); }
  static ANYHIP_ANYWHERE float widen(unsigned short bits) { return __anyhip_instruction_from_bfloat16(bits); }
  static ANYHIP_ANYWHERE unsigned short fma(unsigned short a, unsigned short b, unsigned short c) {
    return __anyhip_instruction_fma_bfloat16(a, b, c);
  }
};

// A double that rounds to any narrower format as the integer would: inexact results are made odd.
template <class Integer>
ANYHIP_ANYWHERE double sticky(Integer n) {
  const double low = from_integer<double>(n, Rounding::rz);
  return bit_cast<double>(bit_cast<unsigned long long>(low) | (Integer(low) != n));
}

template <class Format>
ANYHIP_ANYWHERE unsigned short narrow(double x, Rounding mode) {
  return Format::round(x, mode);
}
template <class Format>
ANYHIP_ANYWHERE unsigned short narrow(float x, Rounding mode) {
  return mode == Rounding::rn ? Format::narrow(x) : Format::round(x, mode);
}
template <class Format, class Number>
ANYHIP_ANYWHERE unsigned short narrow(Number x, Rounding mode) {
  if (+Number(1) / 2 != 0) return Format::round(double(x), mode);
  if (double(x) > -0x1000000 && double(x) < 0x1000000) return narrow<Format>(float(x), mode);
  return Format::round(x < 1 ? sticky((long long)x) : sticky((unsigned long long)x), mode);
}

}  // namespace anyhip
