// Floating point of 4 and 6 bits, which has neither infinity nor NaN.
#pragma once

#include <cuda_fp8.h>

namespace anyhip {

template <int Width, int Fraction, int Bias>
struct TinyFormat {
  static constexpr unsigned sign = 1 << (Width - 1), largest = sign - 1;

  // Rounds to the nearest, or else toward zero. It saturates, and a NaN becomes the largest value.
  static ANYHIP_ANYWHERE unsigned narrow(double x, cudaRoundMode mode) {
    if (x != x) return largest;
    const Rounding rounding = mode == cudaRoundNearest ? Rounding::rn : Rounding::rz;
    const unsigned long long code = NarrowFormat<Fraction, Bias>::encode(x, rounding);
    return (bit_cast<unsigned long long>(x) >> 63) * sign | (code < largest ? code : largest);
  }

  static ANYHIP_ANYWHERE float widen(unsigned bits) {
    const float size = NarrowFormat<Fraction, Bias>::decode(bits & largest);
    return bits & sign ? -size : size;
  }
};

// Packed values lie `Step` bits apart, the first in the lowest.
template <class Format, int Step, class Pair>
ANYHIP_ANYWHERE unsigned narrow_pair(Pair a, cudaRoundMode mode = cudaRoundNearest) {
  return Format::narrow(a.x, mode) | Format::narrow(a.y, mode) << Step;
}

template <class Format>
struct TinyFloat {
  unsigned char __x;

  TinyFloat() = default;
  ANYHIP_ANYWHERE explicit TinyFloat(double x) : __x(Format::narrow(x, cudaRoundNearest)) {}

  ANYHIP_ANYWHERE operator float() const { return Format::widen(__x); }
};

template <class Format, int Step, class Storage>
struct TinyFloat2 {
  Storage __x;

  TinyFloat2() = default;
  template <class Pair, class = decltype(Pair().y)>
  ANYHIP_ANYWHERE explicit TinyFloat2(Pair a) : __x(narrow_pair<Format, Step>(a)) {}

  ANYHIP_ANYWHERE operator float2() const { return make_float2(Format::widen(__x), Format::widen(__x >> Step)); }
  ANYHIP_ANYWHERE operator __half2() const { return __float22half2_rn(*this); }
};

template <class Format, int Step, class Storage>
struct TinyFloat4 {
  Storage __x;

  TinyFloat4() = default;
  template <class Pair>
  ANYHIP_ANYWHERE explicit TinyFloat4(Pair low, Pair high)
      : __x(narrow_pair<Format, Step>(low) | narrow_pair<Format, Step>(high) << 2 * Step) {}
  template <class Four, class = decltype(Four().w)>
  ANYHIP_ANYWHERE explicit TinyFloat4(Four a) : TinyFloat4(make_double2(a.x, a.y), make_double2(a.z, a.w)) {}

  ANYHIP_ANYWHERE operator float4() const {
    return make_float4(Format::widen(__x), Format::widen(__x >> Step), Format::widen(__x >> 2 * Step),
                       Format::widen(__x >> 3 * Step));
  }
};

}  // namespace anyhip

// Libraries declare these ahead as structs.
#define ANYHIP_TINY_TYPES(fp, suffix, Format, step)                                                  \
  struct __nv_##fp##_##suffix : anyhip::TinyFloat<Format> { using TinyFloat::TinyFloat; };           \
  struct __nv_##fp##x2_##suffix : anyhip::TinyFloat2<Format, step, __nv_##fp##x2_storage_t> {        \
    using TinyFloat2::TinyFloat2;                                                                    \
  };                                                                                                 \
  struct __nv_##fp##x4_##suffix : anyhip::TinyFloat4<Format, step, __nv_##fp##x4_storage_t> {        \
    using TinyFloat4::TinyFloat4;                                                                    \
  };

// `kind` chooses the `First` format if it is 0, and else the `Second`.
#define ANYHIP_TO_TINY(fp, First, Second, step, word, One, Two)                                            \
  ANYHIP_ANYWHERE __nv_##fp##_storage_t __nv_cvt_##word##_to_##fp(                                         \
      One x, __nv_##fp##_interpretation_t kind, cudaRoundMode mode) {                                      \
    return kind ? Second::narrow(x, mode) : First::narrow(x, mode);                                        \
  }                                                                                                        \
  ANYHIP_ANYWHERE __nv_##fp##x2_storage_t __nv_cvt_##word##2_to_##fp##x2(                                  \
      Two a, __nv_##fp##_interpretation_t kind, cudaRoundMode mode) {                                      \
    return kind ? anyhip::narrow_pair<Second, step>(a, mode) : anyhip::narrow_pair<First, step>(a, mode);  \
  }
#define ANYHIP_TINY_FUNCTIONS(fp, First, Second, step)                                                     \
  ANYHIP_TO_TINY(fp, First, Second, step, float, float, float2)                                            \
  ANYHIP_TO_TINY(fp, First, Second, step, double, double, double2)                                         \
  ANYHIP_TO_TINY(fp, First, Second, step, halfraw, __half, __half2)                                        \
  ANYHIP_TO_TINY(fp, First, Second, step, bfloat16raw, __nv_bfloat16, __nv_bfloat162)                      \
  ANYHIP_ANYWHERE __half_raw __nv_cvt_##fp##_to_halfraw(__nv_##fp##_storage_t bits,                        \
                                                        __nv_##fp##_interpretation_t kind) {               \
    return __half(kind ? Second::widen(bits) : First::widen(bits));                                        \
  }                                                                                                        \
  ANYHIP_ANYWHERE __half2_raw __nv_cvt_##fp##x2_to_halfraw2(__nv_##fp##x2_storage_t bits,                  \
                                                            __nv_##fp##_interpretation_t kind) {           \
    return __half2(__half(__nv_cvt_##fp##_to_halfraw(bits, kind)),                                         \
                   __half(__nv_cvt_##fp##_to_halfraw(bits >> step, kind)));                                \
  }
