// Complex numbers held in float2 and double2, under HIP's names or CUDA's.
#pragma once
#include <anyhip/hide_macros.h>

#include <anyhip/language.h>

namespace anyhip {

// The operands are scaled first, so that only a result that is out of range overflows.
template <class Complex>
ANYHIP_ANYWHERE Complex complex_quotient(Complex a, Complex b) {
  const auto scale = 1 / (fabs(b.x) + fabs(b.y));
  const auto x = b.x * scale, y = b.y * scale, real = a.x * scale, imaginary = a.y * scale;
  const auto norm = x * x + y * y;
  return {(real * x + imaginary * y) / norm, (imaginary * x - real * y) / norm};
}

}  // namespace anyhip

// `f` is the suffix of the functions' names.
#define ANYHIP_COMPLEX_OF(prefix, Complex, Real, f)                                                \
  using Complex = Real##2;                                                                         \
  ANYHIP_ANYWHERE Complex make_##Complex(Real x, Real y) { return {x, y}; }                        \
  ANYHIP_ANYWHERE Real prefix##Creal##f(Complex a) { return a.x; }                                 \
  ANYHIP_ANYWHERE Real prefix##Cimag##f(Complex a) { return a.y; }                                 \
  ANYHIP_ANYWHERE Real prefix##Csqabs##f(Complex a) { return a.x * a.x + a.y * a.y; }              \
  ANYHIP_ANYWHERE Real prefix##Cabs##f(Complex a) { return hypot##f(a.x, a.y); }                   \
  ANYHIP_ANYWHERE Complex prefix##Conj##f(Complex a) { return {a.x, -a.y}; }                       \
  ANYHIP_ANYWHERE Complex prefix##Cadd##f(Complex a, Complex b) { return {a.x + b.x, a.y + b.y}; } \
  ANYHIP_ANYWHERE Complex prefix##Csub##f(Complex a, Complex b) { return {a.x - b.x, a.y - b.y}; } \
  ANYHIP_ANYWHERE Complex prefix##Cmul##f(Complex a, Complex b) {                                  \
    return {a.x * b.x - a.y * b.y, a.y * b.x + a.x * b.y};                                         \
  }                                                                                                \
  ANYHIP_ANYWHERE Complex prefix##Cdiv##f(Complex a, Complex b) {                                  \
    return anyhip::complex_quotient(a, b);                                                         \
  }                                                                                                \
  ANYHIP_ANYWHERE Complex prefix##Cfma##f(Complex a, Complex b, Complex c) {                       \
    return {a.x * b.x + c.x - a.y * b.y, b.x * a.y + c.y + a.x * b.y};                             \
  }

#define ANYHIP_COMPLEX(prefix)                                                       \
  ANYHIP_COMPLEX_OF(prefix, prefix##FloatComplex, float, f)                          \
  ANYHIP_COMPLEX_OF(prefix, prefix##DoubleComplex, double, )                         \
  using prefix##Complex = float2;                                                    \
  ANYHIP_ANYWHERE float2 make_##prefix##Complex(float x, float y) { return {x, y}; } \
  ANYHIP_ANYWHERE double2 prefix##ComplexFloatToDouble(float2 a) {                   \
    return make_double2(a.x, a.y);                                                   \
  }                                                                                  \
  ANYHIP_ANYWHERE float2 prefix##ComplexDoubleToFloat(double2 a) { return make_float2(a.x, a.y); }

#include <anyhip/restore_macros.h>
