// The maths that GPUs have beyond the C library's, for host and device.
// NVIDIA runs libdevice's. Elsewhere each is worked out in double, from the C library's functions.
#pragma once

#include <anyhip/prelude.h>
#include <anyhip/traits.h>

namespace anyhip {
namespace special {

constexpr double pi = 3.14159265358979323846, root_pi = 1.77245385090551602730, root_two = 1.41421356237309504880;

// The sine of x half turns and `quarters` quarter turns. Taking whole quarters off x is exact.
__host__ __device__ inline double turned_sine(double x, int quarters) {
  if (!__builtin_isfinite(x)) return x - x;
  x -= 2 * rint(x / 2);
  const double whole = rint(2 * x), angle = pi * (x - whole / 2);
  quarters += int(whole);
  const double size = quarters & 1 ? cos(angle) : sin(angle);
  return quarters & 2 ? 0 - size : size;
}

__host__ __device__ inline double erfcx(double x) {
  if (x < -27) return __builtin_inf();
  if (!(x > 25)) return exp(x * x) * (erfc(x) * (1 + fma(x, x, -(x * x))));
  double series = 1;
  for (int odd = 15; odd > 0; odd -= 2) series = 1 - series * odd / (2 * x * x);
  return series / root_pi / x;
}

// erfinv(x) for |x| <= 1/2, by Newton's method.
__host__ __device__ inline double erfinv_middle(double x) {
  double root = x * root_pi / 2;
  for (int step = 0; step < 5; ++step) root -= (erf(root) - x) * exp(root * root) * root_pi / 2;
  return root;
}

// erfcinv(y) for y <= 1/2, by Newton's method on log(erfc(x)), which is concave and never
// underflows.
__host__ __device__ inline double erfcinv_tail(double y) {
  if (y == 0) return __builtin_inf();
  const double target = log(y);
  double root = sqrt(-target);
  for (int step = 0; step < 6; ++step) {
    const double scaled = erfcx(root);
    root += (log(scaled) - root * root - target) * scaled * root_pi / 2;
  }
  return root;
}

// The modified Bessel function of order 0 or 1. Its power series has only terms of one sign.
__host__ __device__ inline double bessel_i(int order, double x) {
  double term = order ? x / 2 : 1, sum = term;
  for (int k = 1; fabs(term) > fabs(sum) * 1e-17; ++k) sum += term *= x * x / (4.0 * k * (k + order));
  return x == x ? sum : x;
}

ANYHIP_ANYWHERE double erfinv(double x) {
  return fabs(x) <= 0.5 ? erfinv_middle(x) : copysign(erfcinv_tail(1 - fabs(x)), x);
}
ANYHIP_ANYWHERE double erfcinv(double y) { return y < 0.5 ? erfcinv_tail(y) : erfinv(1 - y); }

template <class Real>
ANYHIP_ANYWHERE double length(int count, const Real* parts) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum = hypot(sum, double(parts[i]));
  return sum;
}

}  // namespace special
}  // namespace anyhip

// Returns libdevice's result if the kernel is running on NVIDIA.
#ifdef __HIP_DEVICE_COMPILE__
#define ANYHIP_PREFER_LIBDEVICE(name, ...) \
  if (__anyhip_on_gpu()) return __nv_##name(__VA_ARGS__)
#define ANYHIP_LIBDEVICE(Real, name, ...) extern "C" __ANYHIP_PURE Real __nv_##name(__VA_ARGS__);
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
ANYHIP_SPECIAL(normcdf, erfc(-x / anyhip::special::root_two) / 2)
ANYHIP_SPECIAL(normcdfinv, -anyhip::special::root_two* anyhip::special::erfcinv(2.0 * x))
ANYHIP_SPECIAL(cyl_bessel_i0, anyhip::special::bessel_i(0, x))
ANYHIP_SPECIAL(cyl_bessel_i1, anyhip::special::bessel_i(1, x))
#undef ANYHIP_SPECIAL

#define ANYHIP_SPECIAL(Real, f)                                                                \
  template <class = void> ANYHIP_ANYWHERE void sincospi##f(Real x, Real* sine, Real* cosine) { \
    *sine = sinpi##f(x), *cosine = cospi##f(x);                                                \
  }                                                                                            \
  template <class = void> ANYHIP_ANYWHERE Real rhypot##f(Real x, Real y) {                     \
    return 1 / hypot##f(x, y);                                                                 \
  }                                                                                            \
  template <class = void> ANYHIP_ANYWHERE Real norm3d##f(Real x, Real y, Real z) {             \
    return hypot##f(hypot##f(x, y), z);                                                        \
  }                                                                                            \
  template <class = void> ANYHIP_ANYWHERE Real norm4d##f(Real x, Real y, Real z, Real w) {     \
    return hypot##f(hypot##f(x, y), hypot##f(z, w));                                           \
  }                                                                                            \
  template <class = void> ANYHIP_ANYWHERE Real rnorm3d##f(Real x, Real y, Real z) {            \
    return 1 / norm3d##f(x, y, z);                                                             \
  }                                                                                            \
  template <class = void> ANYHIP_ANYWHERE Real rnorm4d##f(Real x, Real y, Real z, Real w) {    \
    return 1 / norm4d##f(x, y, z, w);                                                          \
  }                                                                                            \
  template <class = void> ANYHIP_ANYWHERE Real norm##f(int count, const Real* parts) {         \
    return anyhip::special::length(count, parts);                                              \
  }                                                                                            \
  template <class = void> ANYHIP_ANYWHERE Real rnorm##f(int count, const Real* parts) {        \
    return 1 / anyhip::special::length(count, parts);                                          \
  }                                                                                            \
  template <class = void> ANYHIP_ANYWHERE Real fdivide##f(Real x, Real y) { return x / y; }    \
  template <class = void> ANYHIP_ANYWHERE Real powi##f(Real x, int n) { return pow##f(x, Real(n)); }
ANYHIP_SPECIAL(float, f)
ANYHIP_SPECIAL(double, )
#undef ANYHIP_SPECIAL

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
