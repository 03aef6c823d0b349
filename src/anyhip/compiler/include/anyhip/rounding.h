// Rounding in a chosen direction, in plain arithmetic, so that every device gives the same bits.
#pragma once

#include <anyhip/traits.h>

namespace anyhip {

// Named as the suffixes of the intrinsics: to nearest even, towards zero, up, down.
enum class Rounding { rn, rz, ru, rd };
#define ANYHIP_EACH_ROUNDING(X) X(rn) X(rz) X(ru) X(rd)

template <class Real>
using BitsOf = typename Choose<sizeof(Real) == 4, unsigned, unsigned long long>::type;

// Turns a result rounded to nearest into one rounded in `mode`. `error` has the sign of the exact
// result less the nearest one. An infinity steps back to the largest finite number, as it should.
template <class Real, class Error>
ANYHIP_ANYWHERE Real redirect(Real nearest, Error error, Rounding mode) {
  const BitsOf<Real> bits = bit_cast<BitsOf<Real>>(nearest);
  const bool negative = bits >> (8 * sizeof(Real) - 1);
  const bool up = mode == Rounding::ru || (mode == Rounding::rz && negative);
  if (mode == Rounding::rn || !(up ? error > 0 : error < 0)) return nearest;
  return bit_cast<Real>(BitsOf<Real>(up != negative ? bits + 1 : bits - 1));
}

ANYHIP_ANYWHERE double round_to_whole(double x, Rounding mode) {
  return mode == Rounding::rn   ? __builtin_rint(x)
         : mode == Rounding::rz ? __builtin_trunc(x)
         : mode == Rounding::ru ? __builtin_ceil(x)
                                : __builtin_floor(x);
}

ANYHIP_ANYWHERE float round_to_whole(float x, Rounding mode) {
  return mode == Rounding::rn   ? __builtin_rintf(x)
         : mode == Rounding::rz ? __builtin_truncf(x)
         : mode == Rounding::ru ? __builtin_ceilf(x)
                                : __builtin_floorf(x);
}

// Saturates. NaN gives 0 between types of up to 32 bits, and otherwise only the top bit.
template <class Integer, class Real>
ANYHIP_ANYWHERE Integer to_integer(Real x, Rounding mode) {
  constexpr bool is_signed = Integer(-1) < Integer(1);
  constexpr Integer most = Integer(~0ull >> (64 - 8 * sizeof(Integer) + is_signed));
  constexpr Integer least = Integer(~most);
  const Real whole = round_to_whole(x, mode);
#ifdef __ANYHIP_DEVICE__
  if (sizeof(Integer) >= 4) return Integer(whole);  // There a cast does just that.
#endif
  if (whole != whole) return sizeof(Real) > 4 || sizeof(Integer) > 4 ? Integer(1ull << (8 * sizeof(Integer) - 1)) : 0;
  return whole >= Real(most) ? most : whole <= Real(least) ? least : Integer(whole);
}

// Opens a function whose arithmetic must happen as written, whatever the compiler's flags.
#ifdef __clang__
#define ANYHIP_AS_WRITTEN _Pragma("clang fp contract(off) reassociate(off) reciprocal(off)")
#else
#define ANYHIP_AS_WRITTEN
#endif

// What a + b lost when it was rounded to `sum`.
template <class Real>
ANYHIP_ANYWHERE Real sum_error(Real a, Real b, Real sum) {
  ANYHIP_AS_WRITTEN
  return __builtin_fabs(a) < __builtin_fabs(b) ? a - (sum - b) : b - (sum - a);
}

template <class Real, class Integer>
ANYHIP_ANYWHERE Real from_integer(Integer n, Rounding mode) {
  const Real nearest = Real(n);
  constexpr double past_most = (Integer(-1) < Integer(1) ? 1.0 : 2.0) * (1ull << (8 * sizeof n - 1));
  if (nearest >= past_most) return redirect(nearest, -1, mode);
  const Integer back = Integer(nearest);
  return redirect(nearest, (n > back) - (n < back), mode);
}

// A binary format narrower than float, with subnormals. Infinities and NaNs are the caller's.
template <int Fraction, int Bias>
struct NarrowFormat {
  // The unsigned code of |x|, which may be past the largest code of the format.
  static ANYHIP_ANYWHERE unsigned long long encode(double x, Rounding mode) {
    const unsigned long long bits = bit_cast<unsigned long long>(x);
    const int exponent = int(bits >> 52 & 0x7ff) - 1023 + Bias;
    const unsigned long long digits = (bits & ~0ull >> 12) | (bits << 1 ? 1ull << 52 : 0);
    const int wanted = 52 - Fraction + (exponent < 1 ? 1 - exponent : 0);
    const int dropped = wanted < 63 ? wanted : 63;
    const unsigned long long kept = digits >> dropped, rest = digits - (kept << dropped);
    const bool away = mode == Rounding::rn ? rest + (kept & 1) > 1ull << (dropped - 1)
                                           : rest != 0 && mode == (bits >> 63 ? Rounding::rd : Rounding::ru);
    // The leading digit adds one to the exponent, and so does a carry out of the fraction.
    return ((unsigned long long)(exponent < 1 ? 0 : exponent - 1) << Fraction) + kept + away;
  }

  // The value of an unsigned, finite code.
  static ANYHIP_ANYWHERE float decode(unsigned code) {
    const unsigned exponent = code >> Fraction;
    if (exponent == 0) return code * bit_cast<float>(unsigned(128 - Bias - Fraction) << 23);
    return bit_cast<float>((code << (23 - Fraction)) + ((127 - Bias) << 23));
  }
};

}  // namespace anyhip
