// Intrinsics of one thread: bits, wide products, conversions, directed rounding, loads and stores.
#pragma once

#include <anyhip/rounding.h>
#include <anyhip/special.h>
#include <anyhip/vector_types.h>

// Bits.

ANYHIP_DEVICE int __popc(unsigned x) { return __builtin_popcount(x); }
ANYHIP_DEVICE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
ANYHIP_DEVICE int __clz(int x) { return __builtin_clzg(unsigned(x), 32); }
ANYHIP_DEVICE int __clzll(long long x) { return __builtin_clzg((unsigned long long)x, 64); }
ANYHIP_DEVICE int __ffs(int x) { return __builtin_ffs(x); }
ANYHIP_DEVICE int __ffsll(long long x) { return __builtin_ffsll(x); }
ANYHIP_DEVICE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
ANYHIP_DEVICE unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
ANYHIP_ANYWHERE unsigned short __nv_bswap16(unsigned short x) { return __builtin_bswap16(x); }
ANYHIP_ANYWHERE unsigned __nv_bswap32(unsigned x) { return __builtin_bswap32(x); }
ANYHIP_ANYWHERE unsigned long long __nv_bswap64(unsigned long long x) { return __builtin_bswap64(x); }

// The place of the offset-th set bit from `base`, downwards if negative, or ~0 if there is none.
ANYHIP_DEVICE unsigned __fns(unsigned mask, unsigned base, int offset) {
  if (offset == 0) return mask >> base & 1 ? base : ~0u;
  const int step = offset < 0 ? -1 : 1;
  for (; base < 32; base += step)
    if (mask >> base & 1 && (offset -= step) == 0) return base;
  return ~0u;
}

namespace anyhip {
ANYHIP_ANYWHERE unsigned long long join(unsigned low, unsigned high) { return (unsigned long long)high << 32 | low; }
}  // namespace anyhip

ANYHIP_PURE_INSTRUCTION unsigned __anyhip_instruction_permute(unsigned low, unsigned high, unsigned selector) {
  const auto pick = [=](int i) {
    return unsigned(anyhip::join(low, high) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  };
  return pick(0) | pick(1) | pick(2) | pick(3);
}
ANYHIP_DEVICE unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  return __anyhip_instruction_permute(low, high, selector);
}

ANYHIP_DEVICE unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned by) {
  return anyhip::join(low, high) << min(by, 32u) >> 32;
}
ANYHIP_DEVICE unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned by) {
  return anyhip::join(low, high) >> min(by, 32u);
}
ANYHIP_DEVICE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) {
  return __builtin_elementwise_fshl(high, low, by);
}
ANYHIP_DEVICE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) {
  return __builtin_elementwise_fshr(high, low, by);
}

#define ANYHIP_FIELDS(Word, bits)                                                                  \
  ANYHIP_DEVICE Word __bitextract_u##bits(Word word, unsigned offset, unsigned width) {            \
    return width % bits ? word << -(offset + width) % bits >> -width % bits : 0;                                \
  }                                                                                                \
  ANYHIP_DEVICE Word __bitinsert_u##bits(Word word, Word field, unsigned offset, unsigned width) { \
    const Word mask = (((Word)1 << width % bits) - 1) << offset % bits;                            \
    return (word & ~mask) | (field << offset % bits & mask);                                       \
  }
ANYHIP_FIELDS(unsigned, 32)
ANYHIP_FIELDS(__UINT64_TYPE__, 64)
#undef ANYHIP_FIELDS

// Integer arithmetic.

ANYHIP_DEVICE int __mul24(int a, int b) {
  return unsigned(int(unsigned(a) << 8) >> 8) * unsigned(int(unsigned(b) << 8) >> 8);
}
ANYHIP_DEVICE unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
ANYHIP_DEVICE int __mulhi(int a, int b) { return (long long)a * b >> 32; }
ANYHIP_DEVICE unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
ANYHIP_DEVICE long long __mul64hi(long long a, long long b) { return (__int128_t)a * b >> 64; }
ANYHIP_DEVICE unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (__uint128_t)a * b >> 64;
}
ANYHIP_DEVICE int __hadd(int a, int b) { return (a & b) + ((a ^ b) >> 1); }
ANYHIP_DEVICE int __rhadd(int a, int b) { return (a | b) - ((a ^ b) >> 1); }
ANYHIP_DEVICE unsigned __uhadd(unsigned a, unsigned b) { return (a & b) + ((a ^ b) >> 1); }
ANYHIP_DEVICE unsigned __urhadd(unsigned a, unsigned b) { return (a | b) - ((a ^ b) >> 1); }
ANYHIP_DEVICE unsigned __sad(int a, int b, unsigned sum) { return sum + max(a, b) - min(a, b); }
ANYHIP_DEVICE unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + max(a, b) - min(a, b); }

// Reading bits as another type.

#define ANYHIP_AS(name, To, From) \
  ANYHIP_DEVICE To name(From x) { return __builtin_bit_cast(To, x); }
ANYHIP_AS(__float_as_int, int, float)
ANYHIP_AS(__float_as_uint, unsigned, float)
ANYHIP_AS(__int_as_float, float, int)
ANYHIP_AS(__uint_as_float, float, unsigned)
ANYHIP_AS(__double_as_longlong, long long, double)
ANYHIP_AS(__longlong_as_double, double, long long)
#undef ANYHIP_AS
ANYHIP_DEVICE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
ANYHIP_DEVICE int __double2loint(double x) { return __double_as_longlong(x); }
ANYHIP_DEVICE double __hiloint2double(int high, int low) { return __longlong_as_double(anyhip::join(low, high)); }

// Arithmetic in a chosen rounding, never fused. Each finds the sign of the error of the nearest
// result, exactly. NVIDIA has instructions for all of them.

namespace anyhip {

// Has the sign of a * b - c. The factors are scaled near 1, where the difference cannot underflow.
template <class Real>
__device__ Real product_error(Real a, Real b, Real c) {
  if (a == 0 || isinf(a)) return a * b - c;
  int of_a = 0, of_b = 0;
  a = frexp(a, &of_a), b = frexp(b, &of_b);
  return fma(a, b, -ldexp(c, -of_a - of_b));
}

template <class Real>
ANYHIP_DEVICE Real add(Real a, Real b, Rounding mode) {
  ANYHIP_AS_WRITTEN
  // Rounding down, a sum of zero is negative.
  const Real sum = mode == Rounding::rd ? -(-a - b) : a + b;
  return mode == Rounding::rn ? sum : redirect(sum, sum_error(a, b, sum), mode);
}
template <class Real>
ANYHIP_DEVICE Real multiply(Real a, Real b, Rounding mode) {
  ANYHIP_AS_WRITTEN
  const Real product = a * b;
  return mode == Rounding::rn ? product : redirect(product, product_error(a, b, product), mode);
}
template <class Real>
ANYHIP_DEVICE Real divide(Real a, Real b, Rounding mode) {
  ANYHIP_AS_WRITTEN
  const Real quotient = double(a) / b;  // No flag makes that of doubles less exact.
  if (mode == Rounding::rn) return quotient;
  return redirect(quotient, product_error(quotient, b, a) * (b < 0 ? 1 : -1), mode);
}
template <class Real>
ANYHIP_DEVICE Real square_root(Real a, Rounding mode) {
  ANYHIP_AS_WRITTEN
  const Real root = __builtin_elementwise_sqrt(a);
  return mode == Rounding::rn ? root : redirect(root, -product_error(root, root, a), mode);
}
ANYHIP_DEVICE float narrow(double x, Rounding mode) { return redirect(float(x), x - float(x), mode); }

// The product is exact in double, and rounding twice in one direction is rounding once.
ANYHIP_DEVICE float fused(float a, float b, float c, Rounding mode) {
  return mode == Rounding::rn ? fmaf(a, b, c) : narrow(add(double(a) * b, double(c), mode), mode);
}

// Has the sign of a * b + c - nearest, for finite operands. It is scaled as in product_error, and
// summed with the error of each step.
template <class Real>
__device__ Real fused_error(Real a, Real b, Real c, Real nearest) {
  ANYHIP_AS_WRITTEN
  if (a == 0 || b == 0) return 0;
  int of_a = 0, of_b = 0;
  a = frexp(a, &of_a), b = frexp(b, &of_b);
  const Real scaled = ldexp(c, -of_a - of_b);
  if (fabs(scaled) > 1e60) return isinf(nearest) ? -nearest : a * b;
  if (c != 0) c = copysign(fmax(fabs(scaled), 1e-60), c);  // Of a far smaller term only the sign tells.
  const Real product = a * b, lost = fma(a, b, -product), low = c + lost, high = product + low;
  return ((high - ldexp(nearest, -of_a - of_b)) + sum_error(product, low, high)) + sum_error(c, lost, low);
}
template <class Real, If<sizeof(Real) == 8> = 0>
ANYHIP_DEVICE Real fused(Real a, double b, double c, Rounding mode) {
  // Rounding down, a sum of zero is negative.
  const Real nearest = mode == Rounding::rd ? -(fma(-a, b, -c)) : fma(a, b, c);
  if (mode == Rounding::rn || !isfinite(a) || !isfinite(b) || !isfinite(c)) return nearest;
  return redirect(nearest, fused_error(a, b, c, nearest), mode);
}

}  // namespace anyhip

// `portable` may use `mode`. Rounding to nearest is left to the optimiser on every back end.
// Naming a type by the template parameter Later puts off the work of compiling until it is used.
#define ANYHIP_ROUNDED(To, name, rounding, portable, parameters, ...)             \
  ANYHIP_LIBDEVICE(To, name##_##rounding, ANYHIP_UNWRAP parameters)               \
  template <class Later = To, anyhip::Rounding mode = anyhip::Rounding::rounding> \
  ANYHIP_DEVICE To __##name##_##rounding parameters {                             \
    if (mode != anyhip::Rounding::rn) {                                           \
      ANYHIP_PREFER_LIBDEVICE(name##_##rounding, __VA_ARGS__);                    \
      return __builtin_elementwise_canonicalize(portable); /* For -ftz. */        \
    }                                                                             \
    return portable;                                                              \
  }
#define ANYHIP_UNWRAP(...) __VA_ARGS__

#define ANYHIP_ARITHMETIC(Real, letter, rounding)                                                  \
  ANYHIP_ROUNDED(Real, letter##add, rounding, anyhip::add<Later>(a, b, mode), (Real a, Real b), a, \
                 b)                                                                                \
  ANYHIP_ROUNDED(Real, letter##mul, rounding, anyhip::multiply<Later>(a, b, mode),                 \
                 (Real a, Real b), a, b)                                                           \
  ANYHIP_ROUNDED(Real, letter##div, rounding, anyhip::divide<Later>(a, b, mode), (Real a, Real b), \
                 a, b)                                                                             \
  ANYHIP_ROUNDED(Real, letter##rcp, rounding, anyhip::divide<Later>(1, a, mode), (Real a), a)      \
  ANYHIP_ROUNDED(Real, letter##sqrt, rounding, anyhip::square_root<Later>(a, mode), (Real a), a)   \
  template <class Later = Real> ANYHIP_DEVICE Real __##letter##sub_##rounding(Real a, Real b) {    \
    return __##letter##add_##rounding(a, Later(-b));                                               \
  }

#define ANYHIP_CONVERT(Real, word, Integer, rounding)                                     \
  template <class To = Integer> ANYHIP_DEVICE To __##Real##2##word##_##rounding(Real x) { \
    return anyhip::to_integer<To>(x, anyhip::Rounding::rounding);                         \
  }                                                                                       \
  template <class To = Real> ANYHIP_DEVICE To __##word##2##Real##_##rounding(Integer n) { \
    return anyhip::from_integer<To>(n, anyhip::Rounding::rounding);                       \
  }
#define ANYHIP_CONVERSIONS(Real, rounding)       \
  ANYHIP_CONVERT(Real, int, int, rounding)       \
  ANYHIP_CONVERT(Real, uint, unsigned, rounding) \
  ANYHIP_CONVERT(Real, ll, long long, rounding)  \
  ANYHIP_CONVERT(Real, ull, unsigned long long, rounding)

#define ANYHIP_IN_ROUNDING(rounding)                                                               \
  ANYHIP_ARITHMETIC(float, f, rounding)                                                            \
  ANYHIP_ARITHMETIC(double, d, rounding)                                                           \
  ANYHIP_CONVERSIONS(float, rounding)                                                              \
  ANYHIP_CONVERSIONS(double, rounding)                                                             \
  ANYHIP_ROUNDED(float, double2float, rounding, anyhip::narrow(x, mode), (double x), x)            \
  ANYHIP_ROUNDED(float, fmaf, rounding, anyhip::fused(a, b, c, mode), (float a, float b, float c), \
                 a, b, c)                                                                          \
  ANYHIP_ROUNDED(float, fmaf_ieee, rounding, anyhip::fused(a, b, c, mode),                         \
                 (float a, float b, float c), a, b, c)                                             \
  ANYHIP_ROUNDED(double, fma, rounding, anyhip::fused<Later>(a, b, c, mode),                       \
                 (double a, double b, double c), a, b, c)
ANYHIP_EACH_ROUNDING(ANYHIP_IN_ROUNDING)
#undef ANYHIP_IN_ROUNDING
#undef ANYHIP_CONVERSIONS
#undef ANYHIP_CONVERT
#undef ANYHIP_ARITHMETIC
#undef ANYHIP_UNWRAP
#undef ANYHIP_ROUNDED

extern "C" __ANYHIP_MATHS float __nv_fast_fdividef(float, float);
ANYHIP_DEVICE float __fdividef(float a, float b) { return __nv_fast_fdividef(a, b); }
ANYHIP_LIBDEVICE(float, frsqrt_rn, float)
ANYHIP_DEVICE float __frsqrt_rn(float x) {
  ANYHIP_PREFER_LIBDEVICE(frsqrt_rn, x);
  return 1 / sqrt(double(x));
}
ANYHIP_DEVICE float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }

// Loads and stores with a hint for the caches. Only going past them changes what a kernel sees.

#define ANYHIP_LOAD(name) \
  template <class Type> ANYHIP_DEVICE Type name(const Type* address) { return *address; }
ANYHIP_LOAD(__ldg)
ANYHIP_LOAD(__ldca)
ANYHIP_LOAD(__ldcs)
ANYHIP_LOAD(__ldlu)
#undef ANYHIP_LOAD

template <class Type>
ANYHIP_DEVICE Type __ldcv(const Type* address) {
  typedef unsigned _BitInt(8 * alignof(Type)) __attribute__((may_alias)) Part;
  struct {
    Part parts[sizeof(Type) / sizeof(Part)];
  } copy;
  const volatile Part* from = reinterpret_cast<const volatile Part*>(address);
  for (Part& part : copy.parts) part = *from++;
  return anyhip::bit_cast<Type>(copy);
}
template <class Type>
ANYHIP_DEVICE Type __ldcg(const Type* address) {
  return __ldcv(address);
}

#define ANYHIP_STORE(name)                                                                 \
  template <class Type> ANYHIP_DEVICE void name(Type* address, anyhip::Same<Type> value) { \
    *address = value;                                                                      \
  }
ANYHIP_STORE(__stwb)
ANYHIP_STORE(__stcg)
ANYHIP_STORE(__stcs)
ANYHIP_STORE(__stwt)
#undef ANYHIP_STORE

// Dot products of packed integers.

namespace anyhip {

// Field i, of `bits` bits, sign-extended if Word is signed.
template <class Word>
ANYHIP_ANYWHERE Word field(Word word, int bits, int i) {
  return Word(unsigned(word) << (32 - bits * (i + 1))) >> (32 - bits);
}

template <class Word>
ANYHIP_DEVICE Word dot(Word a, Word b, Word sum, int bits, bool saturate) {
  long long total = sum;
  for (int i = 0; i < 32 / bits; ++i) total += (long long)field(a, bits, i) * field(b, bits, i);
  return saturate ? to_integer<Word>(double(total), Rounding::rz) : Word(total);
}

}  // namespace anyhip

// The four bytes of `a` with those of `b`. Or, if `first` is 0 or 2, its halves with two bytes from there.
ANYHIP_PURE_INSTRUCTION unsigned __anyhip_instruction_dot(unsigned a, unsigned b, unsigned sum, bool is_signed,
                                                          int first) {
  const auto field = [=](unsigned word, int bits, int i) {
    return is_signed ? unsigned(anyhip::field<int>(word, bits, i)) : anyhip::field(word, bits, i);
  };
  if (first >= 0) return sum + field(a, 16, 0) * field(b, 8, first) + field(a, 16, 1) * field(b, 8, first + 1);
  for (int i = 0; i < 4; ++i) sum += field(a, 8, i) * field(b, 8, i);
  return sum;
}

#define ANYHIP_DOT(Word, Four, Two)                                               \
  template <class = void> ANYHIP_DEVICE Word __dp4a(Word a, Word b, Word sum) {   \
    return __anyhip_instruction_dot(a, b, sum, Word(-1) < Word(1), -1);                                      \
  }                                                                               \
  template <class = void> ANYHIP_DEVICE Word __dp4a(Four a, Four b, Word sum) {   \
    return __dp4a(__builtin_bit_cast(Word, a), __builtin_bit_cast(Word, b), sum); \
  }                                                                               \
  ANYHIP_HALF_DOT(Word, Four, Two, lo, 0)                                         \
  ANYHIP_HALF_DOT(Word, Four, Two, hi, 2)                                         \
  ANYHIP_MIXED_DOT(Word, Word, 4)                                                 \
  ANYHIP_MIXED_DOT(Word, Four, 8)                                                 \
  ANYHIP_MIXED_DOT(Word, Two, 16)
// The two halves of `a` with two bytes of `b`.
#define ANYHIP_HALF_DOT(Word, Four, Two, part, first)                                       \
  template <class = void> ANYHIP_DEVICE Word __dp2a_##part(Word a, Word b, Word sum) { \
    return __anyhip_instruction_dot(a, b, sum, Word(-1) < Word(1), first); \
  }                                                                                         \
  template <class Later = Word> ANYHIP_DEVICE Word __dp2a_##part(Two a, Four b, Word sum) { \
    return __dp2a_##part(anyhip::bit_cast<Later>(a), anyhip::bit_cast<Later>(b), sum);      \
  }
#define ANYHIP_MIXED_DOT(Word, Packed, bits)                                              \
  template <class Later = Word>                                                           \
  ANYHIP_DEVICE Word amd_mixed_dot(Packed a, Packed b, Word sum, bool saturate) {         \
    return anyhip::dot(anyhip::bit_cast<Later>(a), anyhip::bit_cast<Later>(b), sum, bits, \
                       saturate);                                                         \
  }
ANYHIP_DOT(int, char4, short2)
ANYHIP_DOT(unsigned, uchar4, ushort2)
#undef ANYHIP_MIXED_DOT
#undef ANYHIP_HALF_DOT
#undef ANYHIP_DOT
