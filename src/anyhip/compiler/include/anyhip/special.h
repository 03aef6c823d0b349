// The maths that GPUs have beyond the C library's, for host and device.
// NVIDIA runs libdevice's. Elsewhere each is worked out in double, from the C library's functions and
// with no fusion left to the compiler, so that one input has one answer.
#pragma once

#include <anyhip/prelude.h>
#include <anyhip/rounding.h>

namespace anyhip {
namespace special {

constexpr double pi = 3.14159265358979323846, root_pi = 1.77245385090551602730, root_two = 1.41421356237309504880;
constexpr double two_to_600 = 4.149515568880993e180;

// The sine of x half turns and `quarters` quarter turns. Taking whole quarters off x is exact.
__host__ __device__ inline double turned_sine(double x, int quarters) {
  ANYHIP_AS_WRITTEN
  if (!__builtin_isfinite(x)) return x - x;
  if (quarters == 0 && x == rint(x)) return 0 * x;
  x -= 2 * rint(x / 2);
  const double whole = rint(2 * x), angle = pi * (x - whole / 2);
  quarters += int(whole);
  const double size = quarters & 1 ? cos(angle) : sin(angle);
  return quarters & 2 ? 0 - size : size;
}

__host__ __device__ inline double erfcx(double x) {
  ANYHIP_AS_WRITTEN
  if (x < -27) return __builtin_inf();
  if (!(x > 25)) return exp(x * x) * (erfc(x) * (1 + fma(x, x, -(x * x))));
  double series = 1;
  for (int odd = 15; odd > 0; odd -= 2) series = 1 - series * odd / (2 * x * x);
  return series / root_pi / x;
}

// erfinv(x) for |x| <= 1/2, by Newton's method.
__host__ __device__ inline double erfinv_middle(double x) {
  ANYHIP_AS_WRITTEN
  double root = x * root_pi / 2;
  for (int step = 0; step < 5; ++step) root -= (erf(root) - x) * exp(root * root) * root_pi / 2;
  return root;
}

// erfcinv(y) for y <= 1/2, by Newton's method on log(erfc(x)), which is concave and never
// underflows.
__host__ __device__ inline double erfcinv_tail(double y) {
  ANYHIP_AS_WRITTEN
  if (y == 0) return __builtin_inf();
  const double target = log(y);
  double root = sqrt(-target);
  for (int step = 0; step < 6; ++step) {
    const double scaled = erfcx(root);
    root += (log(scaled) - root * root - target) * scaled * root_pi / 2;
  }
  return root;
}

// The modified Bessel function of order 0 or 1. Its power series has only terms of one sign, but
// far from 0 so many that their errors add up, and there its asymptotic series is short.
__host__ __device__ inline double bessel_i(int order, double x) {
  ANYHIP_AS_WRITTEN
  const double size = fabs(x);
  if (size > 25) {
    double series = 1;
    for (int k = 20; k > 0; --k) series = 1 + series * ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size);
    const double root = exp(size / 2),
                 result = size > 720 ? __builtin_inf() : root * series / sqrt(2 * pi * size) * root;
    return order ? copysign(result, x) : result;
  }
  double term = order ? x / 2 : 1, sum = term;
  for (int k = 1; fabs(term) > fabs(sum) * 1e-17; ++k) sum += term *= x * x / (4.0 * k * (k + order));
  return x == x ? sum : x;
}

// The slope makes up for what the argument of erfc lost in rounding.
ANYHIP_ANYWHERE double normcdf(double x) {
  ANYHIP_AS_WRITTEN
  const double factor = -root_two / 2, rest = 4.833646656726457e-17, scaled = x * factor;
  const double lost = fma(x, factor, -scaled) + x * rest;
  return (erfc(scaled) - (fabs(x) < 40 ? lost * 2 / root_pi * exp(-scaled * scaled) : 0)) / 2;
}

ANYHIP_ANYWHERE double erfinv(double x) {
  return fabs(x) <= 0.5 ? erfinv_middle(x) : copysign(erfcinv_tail(1 - fabs(x)), x);
}
ANYHIP_ANYWHERE double erfcinv(double y) { return y < 0.5 ? erfcinv_tail(y) : erfinv(1 - y); }

// The length of a vector, or its reciprocal. The parts are scaled so that no square is out of range.
template <class Real>
ANYHIP_ANYWHERE double length(int count, const Real* parts, bool reciprocal) {
  double largest = 0, sum = 0;
  for (int i = 0; i < count; ++i) largest = fmax(largest, fabs(double(parts[i])));
  if (__builtin_isinf(largest)) return reciprocal ? 0 : largest;
  const double scale = sizeof(Real) == 4 ? 1 : largest > 1e100 ? 1 / two_to_600 : largest < 1e-100 ? two_to_600 : 1;
  for (int i = 0; i < count; ++i) sum = fma(parts[i] * scale, parts[i] * scale, sum);
  return reciprocal ? 1 / sqrt(sum) * scale : sqrt(sum) / scale;
}

}  // namespace special
}  // namespace anyhip

// Returns libdevice's result if the kernel is running on NVIDIA.
#ifdef __ANYHIP_DEVICE__
#define ANYHIP_PREFER_LIBDEVICE(name, ...) \
  if (__anyhip_on_gpu()) return __nv_##name(__VA_ARGS__)
#define ANYHIP_LIBDEVICE(Real, name, ...) extern "C" __ANYHIP_MATHS Real __nv_##name(__VA_ARGS__);
#else
#define ANYHIP_PREFER_LIBDEVICE(name, ...)
#define ANYHIP_LIBDEVICE(Real, name, ...)
#endif

// All are templates, so that a program's or a newer C library's function of the same name wins.
#define ANYHIP_SPECIAL(name, portable)                                      \
  ANYHIP_LIBDEVICE(float, name##f, float)                                   \
  ANYHIP_LIBDEVICE(double, name, double)                                    \
  template <class = void> ANYHIP_ANYWHERE float name##f(float x) {          \
    ANYHIP_PREFER_LIBDEVICE(name##f, x);                                    \
    return portable;                                                        \
  }                                                                         \
  template <class = void> ANYHIP_ANYWHERE double name(double x) {           \
    ANYHIP_PREFER_LIBDEVICE(name, x);                                       \
    return portable;                                                        \
  }                                                                         \
  template <class Real, anyhip::If<anyhip::IsSame<Real, float>::value> = 0> \
  ANYHIP_ANYWHERE float name(Real x) {                                      \
    return name##f(x);                                                      \
  }
ANYHIP_SPECIAL(rsqrt, 1 / sqrt(x))
ANYHIP_SPECIAL(rcbrt, 1 / cbrt(double(x)))
ANYHIP_SPECIAL(sinpi, anyhip::special::turned_sine(x, 0))
ANYHIP_SPECIAL(cospi, anyhip::special::turned_sine(x, 1))
ANYHIP_SPECIAL(erfcx, anyhip::special::erfcx(x))
ANYHIP_SPECIAL(erfinv, anyhip::special::erfinv(x))
ANYHIP_SPECIAL(erfcinv, anyhip::special::erfcinv(x))
ANYHIP_SPECIAL(normcdf, anyhip::special::normcdf(x))
ANYHIP_SPECIAL(normcdfinv, 0 - anyhip::special::root_two * anyhip::special::erfcinv(2.0 * x))
ANYHIP_SPECIAL(cyl_bessel_i0, anyhip::special::bessel_i(0, x))
ANYHIP_SPECIAL(cyl_bessel_i1, anyhip::special::bessel_i(1, x))
#undef ANYHIP_SPECIAL

// The reciprocal of a length, and for ANYHIP_BOTH_NORMS the length too.
#define ANYHIP_NORM(Real, name, parameters, ...)                     \
  ANYHIP_LIBDEVICE(Real, r##name, ANYHIP_UNWRAP parameters)                      \
  template <class Part = Real> ANYHIP_ANYWHERE Real r##name parameters {    \
    ANYHIP_PREFER_LIBDEVICE(r##name, __VA_ARGS__);                          \
    const Part parts[] = {__VA_ARGS__};                                     \
    return anyhip::special::length(sizeof parts / sizeof(Part), parts, true); \
  }
#define ANYHIP_BOTH_NORMS(Real, name, parameters, ...)               \
  ANYHIP_NORM(Real, name, parameters, __VA_ARGS__)                   \
  ANYHIP_LIBDEVICE(Real, name, ANYHIP_UNWRAP parameters)                         \
  template <class Part = Real> ANYHIP_ANYWHERE Real name parameters {       \
    ANYHIP_PREFER_LIBDEVICE(name, __VA_ARGS__);                             \
    const Part parts[] = {__VA_ARGS__};                                     \
    return anyhip::special::length(sizeof parts / sizeof(Part), parts, false); \
  }
#define ANYHIP_UNWRAP(...) __VA_ARGS__
#define ANYHIP_SPECIAL(Real, f)                                                                \
  template <class = void> ANYHIP_ANYWHERE void sincospi##f(Real x, Real* sine, Real* cosine) { \
    *sine = sinpi##f(x), *cosine = cospi##f(x);                                                \
  }                                                                                            \
  ANYHIP_NORM(Real, hypot##f, (Real x, Real y), x, y)                            \
  ANYHIP_BOTH_NORMS(Real, norm3d##f, (Real x, Real y, Real z), x, y, z)    \
  ANYHIP_BOTH_NORMS(Real, norm4d##f, (Real x, Real y, Real z, Real w), x, y, z, w) \
  template <class Part = Real> ANYHIP_ANYWHERE Real norm##f(int count, const Real* parts) {    \
    return anyhip::special::length<Part>(count, parts, false);                                 \
  }                                                                                            \
  template <class Part = Real> ANYHIP_ANYWHERE Real rnorm##f(int count, const Real* parts) {   \
    return anyhip::special::length<Part>(count, parts, true);                                  \
  }                                                                                            \
  template <class = void> ANYHIP_ANYWHERE Real fdivide##f(Real x, Real y) { return x / y; }    \
  template <class = void> ANYHIP_ANYWHERE Real powi##f(Real x, int n) { return pow##f(x, Real(n)); }
ANYHIP_SPECIAL(float, f)
ANYHIP_SPECIAL(double, )
#undef ANYHIP_SPECIAL
#undef ANYHIP_UNWRAP
#undef ANYHIP_BOTH_NORMS
#undef ANYHIP_NORM

// min and max of any two numbers, after the usual conversions. NaN loses, as in fmin.
#define ANYHIP_EXTREME(name, op)                                                            \
  template <class One, class Other, anyhip::IfNumber<One> = 0, anyhip::IfNumber<Other> = 0> \
  ANYHIP_ANYWHERE constexpr decltype(One() + Other()) name(One a, Other b) {                \
    using Both = decltype(a + b);                                                           \
    return Both(1) / 2 == 0    ? (Both(a) op Both(b) ? Both(a) : Both(b))                   \
           : sizeof(Both) <= 4 ? Both(__builtin_f##name##f(a, b))                           \
                               : Both(__builtin_f##name(a, b));                             \
  }                                                                                         \
  template <class = void> ANYHIP_DEVICE constexpr float name(float a, float b) {            \
    return __builtin_f##name##f(a, b);                                                      \
  }                                                                                         \
  ANYHIP_TYPED_EXTREME(u##name, unsigned, op)                                               \
  ANYHIP_TYPED_EXTREME(ll##name, long long, op)                                             \
  ANYHIP_TYPED_EXTREME(ull##name, unsigned long long, op)
#ifdef ANYHIP_CUDA_DIALECT
#define ANYHIP_TYPED_EXTREME(name, Type, op) \
  template <class = void> ANYHIP_ANYWHERE Type name(Type a, Type b) { return a op b ? a : b; }
#else
#define ANYHIP_TYPED_EXTREME(name, Type, op)
#endif
ANYHIP_EXTREME(min, <)
ANYHIP_EXTREME(max, >)
#undef ANYHIP_TYPED_EXTREME
#undef ANYHIP_EXTREME
