// The common maths functions whose vector routines in the C library are less exact than CUDA's.
// They are inlined and widened with the kernel. Every fusion is spelled out, so each gives one
// answer for one input. Polynomials are Taylor's.
#pragma once

#include <anyhip/traits.h>

#pragma clang fp contract(off)

namespace anyhip {

template <class Real>
struct Layout;
template <>
struct Layout<float> {
  using Bits = unsigned;
  static constexpr int fraction = 23, bias = 127;
};
template <>
struct Layout<double> {
  using Bits = unsigned long long;
  static constexpr int fraction = 52, bias = 1023;
};

template <class Real>
ANYHIP_DEVICE Real fused(Real a, Same<Real> b, Same<Real> c) {
  return __builtin_elementwise_fma(a, b, c);
}

constexpr double factorial(int n) { return n ? n * factorial(n - 1) : 1; }

// The sum of x^k / (First + k Step)!, up to the term in Last!.
template <int First, int Step, int Last, class Real>
ANYHIP_DEVICE Real taylor(Real x) {
  constexpr Real coefficient = 1 / factorial(First);
  if constexpr (First == Last)
    return coefficient;
  else
    return fused(taylor<First + Step, Step, Last>(x), x, coefficient);
}

// Adding this rounds to a whole number, which is then the low bits of the sum.
template <class Real>
constexpr Real rounder = Real(3ull << (Layout<Real>::fraction - 1));

// ln 2, as its nearest Real and the rest.
template <class Real>
constexpr Real ln2 = Real(0x1.62e42fefa39efp-1);
template <class Real>
constexpr Real ln2_rest = Real(ln2<double> - ln2<Real> + 0x1.abc9e3b39803fp-56);

// 2^n e^r, where r is within half of ln 2.
template <class Real>
ANYHIP_DEVICE Real exponential(Real x) {
  using Bits = typename Layout<Real>::Bits;
  constexpr int fraction = Layout<Real>::fraction, bias = Layout<Real>::bias;
  constexpr Real limit = sizeof(Real) == 4 ? 105 : 746;  // Past it the result is 0 or infinite.
  x = x > limit ? limit : x;
  x = x < -limit ? -limit : x;
  const Real shifted = fused(x, 1 / ln2<double>, rounder<Real>), n = shifted - rounder<Real>;
  const Real r = fused(-n, ln2_rest<Real>, fused(-n, ln2<Real>, x));
  // In two factors, since 2^n may be out of range where the result is not.
  const Bits biased = bit_cast<Bits>(shifted) - bit_cast<Bits>(rounder<Real>) + 2 * bias;
  const Real one = bit_cast<Real>(biased >> 1 << fraction), other = bit_cast<Real>((biased + 1) >> 1 << fraction);
  return taylor<0, 1, sizeof(Real) == 4 ? 7 : 13>(r) * one * other;
}

// n ln 2 + ln(1 + f), where 1 + f is within a factor of the root of 2 from 1. With s = f / (2 + f)
// the second term is 2 atanh s, whose leading 2s is f - sf.
ANYHIP_DEVICE float logarithm(float x) {
  const bool small = x < 0x1p-126f;
  const unsigned bits = bit_cast<unsigned>(small ? x * 0x1p23f : x);
  const int exponent = int(bits - bit_cast<unsigned>(0.70710678f)) >> 23;
  const float n = exponent - (small ? 23 : 0), f = bit_cast<float>(bits - (unsigned(exponent) << 23)) - 1;
  const float s = f / (2 + f), z = s * s, half_square = 0.5f * f * f;
  const float series = z * fused(z, fused(z, fused(z, 2.f / 9, 2.f / 7), 2.f / 5), 2.f / 3);
  const float rest = fused(s, half_square + series, n * ln2_rest<float>) - half_square;
  const float result = fused(n, ln2<float>, f + rest);
  const float edge = x == 0 ? -__builtin_inff() : x < 0 ? __builtin_nanf("") : x;
  return (x > 0) & (x < __builtin_inff()) ? result : edge;
}

// The sine of x and `quarters` quarter turns. Three doubles hold enough of pi for x below 2^30.
ANYHIP_DEVICE double sine(double x, int quarters) {
  const double shifted = fused(x, 0x1.45f306dc9c883p-1, rounder<double>), n = rounder<double> - shifted;
  const double r = fused(n, -0x1.f1976b7ed8fbcp-110, fused(n, 0x1.1a62633145c07p-54, fused(n, 0x1.921fb54442d18p0, x)));
  const unsigned long long turn = bit_cast<unsigned long long>(shifted) + quarters;
  const double z = -r * r, odd = fused(taylor<3, 2, 17>(z) * z, r, r), even = taylor<0, 2, 16>(z);
  const double size = turn & 1 ? even : odd;
  return !quarters & (x == 0) ? x : turn & 2 ? -size : size;
}

}  // namespace anyhip
