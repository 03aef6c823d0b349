// Device overloads of <cmath>: each NAME for double, float and other numbers, and NAMEf.
// Both back ends have an instruction for some; the rest are libdevice's, or libm's on the CPU.
#pragma once
#pragma clang system_header

#include <anyhip/primitives.h>
#include <anyhip/traits.h>

#define ANYHIP_LIBRARY_UNARY(X)                                                             \
  X(acos) X(acosh) X(asin) X(asinh) X(atan) X(atanh) X(cbrt) X(cosh) X(erf) X(erfc) X(exp2) \
  X(expm1) X(lgamma) X(log1p) X(logb) X(sinh) X(tgamma)
#define ANYHIP_LIBRARY_FAST(X) X(cos) X(exp) X(log) X(log10) X(log2) X(sin) X(tan) X(tanh)
#define ANYHIP_LIBRARY_BINARY(X) X(atan2) X(fdim) X(fmod) X(hypot) X(nextafter) X(remainder)
#define ANYHIP_BUILTIN_UNARY(X) \
  X(ceil) X(fabs) X(floor) X(nearbyint) X(rint) X(round) X(sqrt) X(trunc)
#define ANYHIP_BUILTIN_BINARY(X) X(copysign) X(fmax) X(fmin)

// Given the two functions that do the work. Other numbers are taken as double, as in <cmath>.
#define ANYHIP_UNARY(name, of_float, of_double)                                               \
  ANYHIP_DEVICE float name##f(float x) { return of_float(x); }                                \
  ANYHIP_DEVICE float name(float x) { return of_float(x); }                                   \
  ANYHIP_DEVICE double name(double x) { return of_double(x); }                                \
  template <class Number, anyhip::IfNumber<Number> = 0> ANYHIP_DEVICE double name(Number x) { \
    return of_double(x);                                                                      \
  }
#define ANYHIP_BINARY(name, of_float, of_double)                                            \
  ANYHIP_DEVICE float name##f(float x, float y) { return of_float(x, y); }                  \
  ANYHIP_DEVICE float name(float x, float y) { return of_float(x, y); }                     \
  ANYHIP_DEVICE double name(double x, double y) { return of_double(x, y); }                 \
  template <class One, class Other, anyhip::IfNumber<One> = 0, anyhip::IfNumber<Other> = 0> \
  ANYHIP_DEVICE double name(One x, Other y) {                                               \
    return of_double(x, y);                                                                 \
  }

#define ANYHIP_DEFINE(name) ANYHIP_UNARY(name, __builtin_##name##f, __builtin_##name)
ANYHIP_BUILTIN_UNARY(ANYHIP_DEFINE)
#undef ANYHIP_DEFINE

#define ANYHIP_DEFINE(name) ANYHIP_BINARY(name, __builtin_##name##f, __builtin_##name)
ANYHIP_BUILTIN_BINARY(ANYHIP_DEFINE)
#undef ANYHIP_DEFINE

#define ANYHIP_DEFINE(name)                             \
  extern "C" __ANYHIP_MATHS float __nv_##name##f(float); \
  extern "C" __ANYHIP_MATHS double __nv_##name(double);  \
  ANYHIP_UNARY(name, __nv_##name##f, __nv_##name)
ANYHIP_LIBRARY_UNARY(ANYHIP_DEFINE)
ANYHIP_DEFINE(j0)
ANYHIP_DEFINE(j1)
ANYHIP_DEFINE(y0)
ANYHIP_DEFINE(y1)
#undef ANYHIP_DEFINE

#define ANYHIP_DEFINE(name)                                    \
  extern "C" __ANYHIP_MATHS float __nv_##name##f(float, float); \
  extern "C" __ANYHIP_MATHS double __nv_##name(double, double); \
  ANYHIP_BINARY(name, __nv_##name##f, __nv_##name)
ANYHIP_LIBRARY_BINARY(ANYHIP_DEFINE)
#undef ANYHIP_DEFINE

// These have a quick, less exact twin such as __sinf, which nvcc's fast maths puts in their place.
#ifdef __USE_FAST_MATH__
#define ANYHIP_OF_FLOAT(name) __nv_fast_##name##f
#else
#define ANYHIP_OF_FLOAT(name) __nv_##name##f
#endif
#define __nv_fast_tanhf __anyhip_quick_tanh  // Only recent versions of libdevice have it.
#define ANYHIP_DEFINE(name)                                                         \
  extern "C" __ANYHIP_MATHS float __nv_##name##f(float), __nv_fast_##name##f(float); \
  extern "C" __ANYHIP_MATHS double __nv_##name(double);                              \
  ANYHIP_DEVICE float __##name##f(float x) { return __nv_fast_##name##f(x); }       \
  ANYHIP_UNARY(name, ANYHIP_OF_FLOAT(name), __nv_##name)
ANYHIP_LIBRARY_FAST(ANYHIP_DEFINE)
ANYHIP_DEFINE(exp10)
#undef ANYHIP_DEFINE
#undef ANYHIP_OF_FLOAT
#undef __nv_fast_tanhf

extern "C" __ANYHIP_MATHS float __nv_powf(float, float), __nv_fast_powf(float, float);
extern "C" __ANYHIP_MATHS double __nv_pow(double, double);

namespace anyhip {
// Programs write pow(x, 2), and the optimiser knows nothing of __nv_pow.
#ifdef __USE_FAST_MATH__
ANYHIP_DEVICE float power(float x, float y) { return __nv_fast_powf(x, y); }
#else
ANYHIP_DEVICE float power(float x, float y) { return __builtin_constant_p(y) && y == 2 ? x * x : __nv_powf(x, y); }
#endif
ANYHIP_DEVICE double power(double x, double y) { return __builtin_constant_p(y) && y == 2 ? x * x : __nv_pow(x, y); }
ANYHIP_DEVICE double promoted_power(double x, double y) { return power(x, y); }
}  // namespace anyhip

ANYHIP_BINARY(pow, anyhip::power, anyhip::promoted_power)
ANYHIP_DEVICE float pow(float x, int n) { return powf(x, n); }
ANYHIP_DEVICE _Float16 pow(_Float16 x, int n) { return powf(x, n); }
ANYHIP_DEVICE float __powf(float x, float y) { return __nv_fast_powf(x, y); }

#undef ANYHIP_BINARY
#undef ANYHIP_UNARY

// The functions of other shapes, for one type. `f` is the suffix of their names.
#define ANYHIP_DECLARE(Real, f)                                                         \
  extern "C" __ANYHIP_MATHS Real __nv_ldexp##f(Real, int), __nv_jn##f(int, Real),        \
      __nv_yn##f(int, Real);                                                            \
  extern "C" __ANYHIP_MATHS int __nv_ilogb##f(Real);                                     \
  extern "C" __ANYHIP_EFFECT Real __nv_frexp##f(Real, int*), __nv_modf##f(Real, Real*), \
      __nv_remquo##f(Real, Real, int*);
ANYHIP_DECLARE(float, f)
ANYHIP_DECLARE(double, )
#undef ANYHIP_DECLARE

#define ANYHIP_DEFINE(Real, f, library)                                                          \
  ANYHIP_DEVICE Real fma##f(Real x, Real y, Real z) { return __builtin_fma##library(x, y, z); }  \
  ANYHIP_DEVICE Real ldexp##f(Real x, int n) { return __nv_ldexp##library(x, n); }               \
  ANYHIP_DEVICE Real scalbn##f(Real x, int n) { return ldexp##f(x, n); }                         \
  ANYHIP_DEVICE Real scalbln##f(Real x, long n) {                                                \
    return ldexp##f(x, int(n < -9999 ? -9999 : n > 9999 ? 9999 : n));                            \
  }                                                                                              \
  ANYHIP_DEVICE Real frexp##f(Real x, int* n) { return __nv_frexp##library(x, n); }              \
  ANYHIP_DEVICE Real modf##f(Real x, Real* whole) { return __nv_modf##library(x, whole); }       \
  ANYHIP_DEVICE Real remquo##f(Real x, Real y, int* n) { return __nv_remquo##library(x, y, n); } \
  ANYHIP_DEVICE int ilogb##f(Real x) { return __nv_ilogb##library(x); }                          \
  ANYHIP_DEVICE long lrint##f(Real x) { return rint(x); }                                        \
  ANYHIP_DEVICE long lround##f(Real x) { return round(x); }                                      \
  ANYHIP_DEVICE long long llrint##f(Real x) { return rint(x); }                                  \
  ANYHIP_DEVICE long long llround##f(Real x) { return round(x); }                                \
  ANYHIP_DEVICE Real jn##f(int n, Real x) { return __nv_jn##library(n, x); }                     \
  ANYHIP_DEVICE Real yn##f(int n, Real x) { return __nv_yn##library(n, x); }                     \
  ANYHIP_DEVICE void sincos##f(Real x, Real* sine, Real* cosine) {                               \
    *sine = sin(x), *cosine = cos(x);                                                            \
  }
ANYHIP_DEFINE(float, f, f)
ANYHIP_DEFINE(float, , f)
ANYHIP_DEFINE(double, , )
#undef ANYHIP_DEFINE

ANYHIP_DEVICE void __sincosf(float x, float* sine, float* cosine) { *sine = __sinf(x), *cosine = __cosf(x); }

ANYHIP_DEVICE _Float16 fma(_Float16 x, _Float16 y, _Float16 z) { return __builtin_fmaf16(x, y, z); }
template <class First, class Second, class Third, anyhip::IfNumber<First> = 0, anyhip::IfNumber<Second> = 0,
          anyhip::IfNumber<Third> = 0>
ANYHIP_DEVICE double fma(First x, Second y, Third z) {
  return __builtin_fma(x, y, z);
}
template <class Number, anyhip::IfNumber<Number> = 0>
ANYHIP_DEVICE double ldexp(Number x, int n) {
  return __nv_ldexp(x, n);
}

ANYHIP_DEVICE float nanf(const char*) { return __builtin_nanf(""); }
ANYHIP_DEVICE double nan(const char*) { return __builtin_nan(""); }

#define ANYHIP_PREDICATES(X) X(isfinite) X(isinf) X(isnan) X(isnormal) X(signbit)
#define ANYHIP_DEFINE(name)                                                   \
  ANYHIP_DEVICE constexpr bool name(float x) { return __builtin_##name(x); }  \
  ANYHIP_DEVICE constexpr bool name(double x) { return __builtin_##name(x); } \
  template <class Number, anyhip::IfNumber<Number> = 0>                       \
  ANYHIP_DEVICE constexpr bool name(Number x) {                               \
    return name(double(x));                                                   \
  }
ANYHIP_PREDICATES(ANYHIP_DEFINE)
#undef ANYHIP_DEFINE

// The C library's inner names for them, which both vendors give to device code.
#define ANYHIP_DEFINE(inner, name)                                       \
  ANYHIP_DEVICE int inner##f(float x) { return __builtin_##name(x) != 0; } \
  ANYHIP_DEVICE int inner(double x) { return __builtin_##name(x) != 0; }
ANYHIP_DEFINE(__finite, isfinite)
ANYHIP_DEFINE(__isinf, isinf)
ANYHIP_DEFINE(__isnan, isnan)
ANYHIP_DEFINE(__signbit, signbit)
#undef ANYHIP_DEFINE

#define ANYHIP_ABS(name, Type) \
  ANYHIP_DEVICE constexpr Type name(Type x) { return x < 0 ? -x : x; }
ANYHIP_ABS(abs, int)
ANYHIP_ABS(abs, long)
ANYHIP_ABS(abs, long long)
ANYHIP_ABS(labs, long)
ANYHIP_ABS(llabs, long long)
#undef ANYHIP_ABS
ANYHIP_DEVICE constexpr float abs(float x) { return __builtin_fabsf(x); }
ANYHIP_DEVICE constexpr double abs(double x) { return __builtin_fabs(x); }

#define ANYHIP_USING(name) using ::name;
#define ANYHIP_USING_BOTH(name) \
  using ::name;                 \
  using ::name##f;
#define ANYHIP_OTHER_STANDARD(X)                                                           \
  X(pow) X(fma) X(ldexp) X(scalbn) X(scalbln) X(frexp) X(modf) X(remquo) X(ilogb) X(lrint) \
  X(lround) X(llrint) X(llround) X(nan)
#define ANYHIP_USING_LIBM                  \
  ANYHIP_LIBRARY_UNARY(ANYHIP_USING_BOTH)  \
  ANYHIP_LIBRARY_FAST(ANYHIP_USING_BOTH)   \
  ANYHIP_LIBRARY_BINARY(ANYHIP_USING_BOTH) \
  ANYHIP_BUILTIN_UNARY(ANYHIP_USING_BOTH)  \
  ANYHIP_BUILTIN_BINARY(ANYHIP_USING_BOTH) \
  ANYHIP_OTHER_STANDARD(ANYHIP_USING_BOTH)

namespace std {
ANYHIP_USING_LIBM
ANYHIP_PREDICATES(ANYHIP_USING)
ANYHIP_USING(abs)
}  // namespace std
