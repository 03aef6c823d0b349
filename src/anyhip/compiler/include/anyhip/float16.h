// A 16-bit floating-point type, its pair, and their functions. Included once for each format, with:
//   ANYHIP_ONE, ANYHIP_TWO          the type and its pair
//   ANYHIP_ONE_RAW, ANYHIP_TWO_RAW  the plain structs that hold their bits
//   ANYHIP_FORMAT                   a format of <anyhip/float16_formats.h>
//   ANYHIP_NAME(before, after)      a name with "half" or "bfloat16" in the middle
//   ANYHIP_NATIVE_PAIR              optionally, another view of the pair, as its member `data`
// Arithmetic goes through float, which is wide enough for + - * / and sqrt to round correctly.

struct __attribute__((aligned(2))) ANYHIP_ONE {
  unsigned short __x;

  ANYHIP_ONE() = default;
  ANYHIP_ANYWHERE constexpr ANYHIP_ONE(const ANYHIP_ONE_RAW& raw) : __x(raw.x) {}
  template <class Number, anyhip::IfNumber<Number> = 0>
  ANYHIP_ANYWHERE ANYHIP_ONE(Number x) : __x(anyhip::narrow<ANYHIP_FORMAT>(x, anyhip::Rounding::rn)) {}
  template <class Small, class = decltype(Small().__x), anyhip::If<!anyhip::IsSame<Small, ANYHIP_ONE>::value> = 0>
  ANYHIP_ANYWHERE explicit ANYHIP_ONE(const Small& other) : ANYHIP_ONE(float(other)) {}

  // Templates, so that the type stays trivially copyable.
  template <class = void>
  ANYHIP_ANYWHERE void operator=(ANYHIP_ONE other) volatile {
    __x = other.__x;
  }
  template <class Raw, anyhip::IfConverts<const volatile ANYHIP_ONE_RAW*, decltype(&anyhip::some<Raw>())> = 0>
  ANYHIP_ANYWHERE ANYHIP_ONE& operator=(Raw&& raw) {
    __x = raw.x;
    return *this;
  }

  ANYHIP_ANYWHERE operator float() const { return ANYHIP_FORMAT::widen(__x); }
  ANYHIP_ANYWHERE operator float() const volatile { return ANYHIP_FORMAT::widen(__x); }
  // Unlike a float, it saturates at the limits of a narrow integer.
  template <class Integer, anyhip::If<anyhip::IsNarrowInteger<Integer>::value> = 0>
  ANYHIP_ANYWHERE explicit operator Integer() const {
    return anyhip::to_integer<Integer>(ANYHIP_FORMAT::widen(__x), anyhip::Rounding::rz);
  }
  ANYHIP_ANYWHERE operator ANYHIP_ONE_RAW() const { return anyhip::bit_cast<ANYHIP_ONE_RAW>(__x); }
  ANYHIP_ANYWHERE operator ANYHIP_ONE_RAW() const volatile {
    return anyhip::bit_cast<ANYHIP_ONE_RAW>((unsigned short)__x);
  }

  // Both operands must be of this type. With one of another type, the sum is a float or a double.
#define ANYHIP_OPERATOR(op)                                                      \
  template <class Self, anyhip::If<anyhip::IsSame<Self, ANYHIP_ONE>::value> = 0> \
  friend ANYHIP_ANYWHERE ANYHIP_ONE operator op(const Self& a, const Self& b) {  \
    return float(a) op float(b);                                                 \
  }                                                                              \
  ANYHIP_ANYWHERE ANYHIP_ONE& operator op##=(ANYHIP_ONE b) { return *this = *this op b; }
  ANYHIP_OPERATOR(+)
  ANYHIP_OPERATOR(-)
  ANYHIP_OPERATOR(*)
  ANYHIP_OPERATOR(/)
#undef ANYHIP_OPERATOR

  ANYHIP_ANYWHERE ANYHIP_ONE operator+() const { return *this; }
  ANYHIP_ANYWHERE ANYHIP_ONE operator-() const { return anyhip::bit_cast<ANYHIP_ONE>((unsigned short)(__x ^ 0x8000)); }
  ANYHIP_ANYWHERE ANYHIP_ONE& operator++() { return *this += 1.0f; }
  ANYHIP_ANYWHERE ANYHIP_ONE& operator--() { return *this -= 1.0f; }
  ANYHIP_ANYWHERE ANYHIP_ONE operator++(int) {
    const ANYHIP_ONE before = *this;
    ++*this;
    return before;
  }
  ANYHIP_ANYWHERE ANYHIP_ONE operator--(int) {
    const ANYHIP_ONE before = *this;
    --*this;
    return before;
  }
};

struct __attribute__((aligned(4))) ANYHIP_TWO {
#ifdef ANYHIP_NATIVE_PAIR
  union {
    __extension__ struct {
      ANYHIP_ONE x, y;
    };
    ANYHIP_NATIVE_PAIR data;
  };
#else
  ANYHIP_ONE x, y;
#endif

  ANYHIP_TWO() = default;
  ANYHIP_ANYWHERE constexpr ANYHIP_TWO(ANYHIP_ONE low, ANYHIP_ONE high) : x(low), y(high) {}
  ANYHIP_ANYWHERE ANYHIP_TWO(const ANYHIP_TWO_RAW& raw) { *this = anyhip::bit_cast<ANYHIP_TWO>(raw); }
  template <class Number, anyhip::IfNumber<Number> = 0>
  ANYHIP_ANYWHERE ANYHIP_TWO(Number both) : x(both), y(both) {}
  ANYHIP_ANYWHERE explicit ANYHIP_TWO(float2 a) : x(a.x), y(a.y) {}

  ANYHIP_ANYWHERE operator float2() const { return make_float2(x, y); }
  ANYHIP_ANYWHERE operator ANYHIP_TWO_RAW() const { return anyhip::bit_cast<ANYHIP_TWO_RAW>(*this); }

#define ANYHIP_OPERATOR(op)                                                                 \
  template <class = void>                                                                   \
  friend ANYHIP_ANYWHERE ANYHIP_TWO operator op(const ANYHIP_TWO& a, const ANYHIP_TWO& b) { \
    return {a.x op b.x, a.y op b.y};                                                        \
  }                                                                                         \
  ANYHIP_ANYWHERE ANYHIP_TWO& operator op##=(ANYHIP_TWO b) { return *this = *this op b; }
  ANYHIP_OPERATOR(+)
  ANYHIP_OPERATOR(-)
  ANYHIP_OPERATOR(*)
  ANYHIP_OPERATOR(/)
#undef ANYHIP_OPERATOR

  ANYHIP_ANYWHERE ANYHIP_TWO operator+() const { return *this; }
  ANYHIP_ANYWHERE ANYHIP_TWO operator-() const { return {-x, -y}; }
  ANYHIP_ANYWHERE ANYHIP_TWO& operator++() { return *this += 1.0f; }
  ANYHIP_ANYWHERE ANYHIP_TWO& operator--() { return *this -= 1.0f; }
  ANYHIP_ANYWHERE ANYHIP_TWO operator++(int) { return {x++, y++}; }
  ANYHIP_ANYWHERE ANYHIP_TWO operator--(int) { return {x--, y--}; }
};

// Conversions.

ANYHIP_ANYWHERE ANYHIP_ONE ANYHIP_NAME(__float2, )(float x) { return x; }
ANYHIP_ANYWHERE ANYHIP_ONE ANYHIP_NAME(__double2, )(double x) { return x; }
ANYHIP_ANYWHERE float ANYHIP_NAME(__, 2float)(ANYHIP_ONE a) { return a; }

#define ANYHIP_FROM(word, Type, mode)                                                              \
  ANYHIP_ANYWHERE ANYHIP_ONE ANYHIP_NAME(__##word##2, _##mode)(Type x) {                           \
    return anyhip::bit_cast<ANYHIP_ONE>(anyhip::narrow<ANYHIP_FORMAT>(x, anyhip::Rounding::mode)); \
  }
#define ANYHIP_BOTH_WAYS(word, Integer, mode)                               \
  ANYHIP_FROM(word, Integer, mode)                                          \
  ANYHIP_ANYWHERE Integer ANYHIP_NAME(__, 2##word##_##mode)(ANYHIP_ONE a) { \
    return anyhip::to_integer<Integer>(float(a), anyhip::Rounding::mode);   \
  }
#define ANYHIP_CONVERSIONS(mode)                 \
  ANYHIP_FROM(float, float, mode)                \
  ANYHIP_BOTH_WAYS(short, short, mode)           \
  ANYHIP_BOTH_WAYS(ushort, unsigned short, mode) \
  ANYHIP_BOTH_WAYS(int, int, mode)               \
  ANYHIP_BOTH_WAYS(uint, unsigned, mode)         \
  ANYHIP_BOTH_WAYS(ll, long long, mode)          \
  ANYHIP_BOTH_WAYS(ull, unsigned long long, mode)
ANYHIP_EACH_ROUNDING(ANYHIP_CONVERSIONS)
#undef ANYHIP_CONVERSIONS
#undef ANYHIP_BOTH_WAYS
#undef ANYHIP_FROM

ANYHIP_ANYWHERE signed char ANYHIP_NAME(__, 2char_rz)(ANYHIP_ONE a) { return static_cast<signed char>(a); }
ANYHIP_ANYWHERE unsigned char ANYHIP_NAME(__, 2uchar_rz)(ANYHIP_ONE a) { return static_cast<unsigned char>(a); }

ANYHIP_ANYWHERE short ANYHIP_NAME(__, _as_short)(ANYHIP_ONE a) { return a.__x; }
ANYHIP_ANYWHERE unsigned short ANYHIP_NAME(__, _as_ushort)(ANYHIP_ONE a) { return a.__x; }
ANYHIP_ANYWHERE ANYHIP_ONE ANYHIP_NAME(__short_as_, )(short bits) { return anyhip::bit_cast<ANYHIP_ONE>(bits); }
ANYHIP_ANYWHERE ANYHIP_ONE ANYHIP_NAME(__ushort_as_, )(unsigned short bits) {
  return anyhip::bit_cast<ANYHIP_ONE>(bits);
}

// Making pairs and taking them apart.

ANYHIP_ANYWHERE ANYHIP_TWO ANYHIP_NAME(make_, 2)(ANYHIP_ONE x, ANYHIP_ONE y) { return {x, y}; }
ANYHIP_ANYWHERE ANYHIP_TWO ANYHIP_NAME(__halves2, 2)(ANYHIP_ONE x, ANYHIP_ONE y) { return {x, y}; }
ANYHIP_ANYWHERE ANYHIP_TWO ANYHIP_NAME(__float2, 2_rn)(float x) { return {x, x}; }
ANYHIP_ANYWHERE ANYHIP_TWO ANYHIP_NAME(__floats2, 2_rn)(float x, float y) { return {x, y}; }
ANYHIP_ANYWHERE ANYHIP_TWO ANYHIP_NAME(__float22, 2_rn)(float2 a) { return {a.x, a.y}; }
ANYHIP_ANYWHERE float2 ANYHIP_NAME(__, 22float2)(ANYHIP_TWO a) { return a; }
ANYHIP_ANYWHERE float __low2float(ANYHIP_TWO a) { return a.x; }
ANYHIP_ANYWHERE float __high2float(ANYHIP_TWO a) { return a.y; }
ANYHIP_ANYWHERE ANYHIP_ONE ANYHIP_NAME(__low2, )(ANYHIP_TWO a) { return a.x; }
ANYHIP_ANYWHERE ANYHIP_ONE ANYHIP_NAME(__high2, )(ANYHIP_TWO a) { return a.y; }
ANYHIP_ANYWHERE ANYHIP_TWO ANYHIP_NAME(__low2, 2)(ANYHIP_TWO a) { return {a.x, a.x}; }
ANYHIP_ANYWHERE ANYHIP_TWO ANYHIP_NAME(__high2, 2)(ANYHIP_TWO a) { return {a.y, a.y}; }
ANYHIP_ANYWHERE ANYHIP_TWO ANYHIP_NAME(__lows2, 2)(ANYHIP_TWO a, ANYHIP_TWO b) { return {a.x, b.x}; }
ANYHIP_ANYWHERE ANYHIP_TWO ANYHIP_NAME(__highs2, 2)(ANYHIP_TWO a, ANYHIP_TWO b) { return {a.y, b.y}; }
ANYHIP_ANYWHERE ANYHIP_TWO __lowhigh2highlow(ANYHIP_TWO a) { return {a.y, a.x}; }

// Arithmetic: each line defines a function of one value and its twin for pairs.

#define ANYHIP_UNARY(where, one, two, result)           \
  where ANYHIP_ONE one(ANYHIP_ONE a) { return result; } \
  where ANYHIP_TWO two(ANYHIP_TWO a) { return {one(a.x), one(a.y)}; }
#define ANYHIP_BINARY(one, two, result)                                         \
  ANYHIP_ANYWHERE ANYHIP_ONE one(ANYHIP_ONE a, ANYHIP_ONE b) { return result; } \
  ANYHIP_ANYWHERE ANYHIP_TWO two(ANYHIP_TWO a, ANYHIP_TWO b) {                  \
    return {one(a.x, b.x), one(a.y, b.y)};                                      \
  }
#define ANYHIP_TERNARY(one, two, result)                                                      \
  ANYHIP_ANYWHERE ANYHIP_ONE one(ANYHIP_ONE a, ANYHIP_ONE b, ANYHIP_ONE c) { return result; } \
  ANYHIP_ANYWHERE ANYHIP_TWO two(ANYHIP_TWO a, ANYHIP_TWO b, ANYHIP_TWO c) {                  \
    return {one(a.x, b.x, c.x), one(a.y, b.y, c.y)};                                          \
  }

ANYHIP_ANYWHERE ANYHIP_ONE __clamp_01(ANYHIP_ONE a) { return a > 1.0f ? 1.0f : a > 0.0f ? float(a) : 0.0f; }

ANYHIP_ANYWHERE bool __hisnan(ANYHIP_ONE a) { return (a.__x & 0x7fffu) > ANYHIP_FORMAT::infinity; }
ANYHIP_ANYWHERE ANYHIP_TWO __hisnan2(ANYHIP_TWO a) { return {__hisnan(a.x), __hisnan(a.y)}; }
// CUDA gives -1 for minus infinity.
ANYHIP_ANYWHERE int __hisinf(ANYHIP_ONE a) {
  const bool infinite = (a.__x & 0x7fffu) == ANYHIP_FORMAT::infinity;
#ifdef ANYHIP_CUDA_DIALECT
  if (a.__x >> 15) return -infinite;
#endif
  return infinite;
}
ANYHIP_ANYWHERE ANYHIP_TWO __hisinf2(ANYHIP_TWO a) { return {__hisinf(a.x), __hisinf(a.y)}; }

ANYHIP_UNARY(ANYHIP_ANYWHERE, __hneg, __hneg2, -a)
ANYHIP_UNARY(ANYHIP_ANYWHERE, __habs, __habs2, ANYHIP_NAME(__ushort_as_, )(a.__x & 0x7fff))
#define ANYHIP_ARITHMETIC(name, op)            \
  ANYHIP_BINARY(name, name##2, a op b)         \
  ANYHIP_ANYWHERE ANYHIP_ONE name##_rn(ANYHIP_ONE a, ANYHIP_ONE b) { \
    ANYHIP_AS_WRITTEN                          \
    return float(a) op float(b);               \
  }                                            \
  ANYHIP_ANYWHERE ANYHIP_TWO name##2_rn(ANYHIP_TWO a, ANYHIP_TWO b) { \
    return {name##_rn(a.x, b.x), name##_rn(a.y, b.y)}; \
  }                                            \
  ANYHIP_BINARY(name##_sat, name##2_sat, __clamp_01(a op b))
ANYHIP_ARITHMETIC(__hadd, +)
ANYHIP_ARITHMETIC(__hsub, -)
ANYHIP_ARITHMETIC(__hmul, *)
#undef ANYHIP_ARITHMETIC
ANYHIP_BINARY(__hdiv, __h2div, a / b)
ANYHIP_BINARY(__hmax, __hmax2, __builtin_fmaxf(a, b))
ANYHIP_BINARY(__hmin, __hmin2, __builtin_fminf(a, b))
ANYHIP_BINARY(__hmax_nan, __hmax2_nan, __hisnan(a) ? a : __hisnan(b) ? b : __hmax(a, b))
ANYHIP_BINARY(__hmin_nan, __hmin2_nan, __hisnan(a) ? a : __hisnan(b) ? b : __hmin(a, b))
ANYHIP_TERNARY(__hfma, __hfma2, anyhip::bit_cast<ANYHIP_ONE>(ANYHIP_FORMAT::fma(a.__x, b.__x, c.__x)))
ANYHIP_TERNARY(__hfma_sat, __hfma2_sat, __clamp_01(__hfma(a, b, c)))
ANYHIP_TERNARY(__hfma_relu, __hfma2_relu, __hmax_nan(__hfma(a, b, c), ANYHIP_ONE(0.0f)))

// A complex multiply and add, the low half being the real part.
ANYHIP_ANYWHERE ANYHIP_TWO __hcmadd(ANYHIP_TWO a, ANYHIP_TWO b, ANYHIP_TWO c) {
  return {__hfma(-a.y, b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};
}

// Comparisons: of one value, of each half as 1.0 or 0.0, of each half as a mask, and of both.
// A name that ends in u is also true when an operand is NaN.

#define ANYHIP_COMPARISON(name, result)                                         \
  ANYHIP_ANYWHERE bool __h##name(ANYHIP_ONE a, ANYHIP_ONE b) { return result; } \
  ANYHIP_ANYWHERE ANYHIP_TWO __h##name##2(ANYHIP_TWO a, ANYHIP_TWO b) {         \
    return {float(__h##name(a.x, b.x)), float(__h##name(a.y, b.y))};            \
  }                                                                             \
  ANYHIP_ANYWHERE unsigned __h##name##2_mask(ANYHIP_TWO a, ANYHIP_TWO b) {      \
    return __h##name(a.x, b.x) * 0xffffu | __h##name(a.y, b.y) * 0xffff0000u;   \
  }                                                                             \
  ANYHIP_ANYWHERE bool __hb##name##2(ANYHIP_TWO a, ANYHIP_TWO b) {              \
    return __h##name(a.x, b.x) && __h##name(a.y, b.y);                          \
  }
ANYHIP_COMPARISON(eq, a == b)
ANYHIP_COMPARISON(neu, a != b)
ANYHIP_COMPARISON(ne, a<b || a> b)
ANYHIP_COMPARISON(equ, !(a < b || a > b))
ANYHIP_COMPARISON(lt, a < b)
ANYHIP_COMPARISON(geu, !(a < b))
ANYHIP_COMPARISON(le, a <= b)
ANYHIP_COMPARISON(gtu, !(a <= b))
ANYHIP_COMPARISON(gt, a > b)
ANYHIP_COMPARISON(leu, !(a > b))
ANYHIP_COMPARISON(ge, a >= b)
ANYHIP_COMPARISON(ltu, !(a >= b))
#undef ANYHIP_COMPARISON

#define ANYHIP_OPERATOR(op, both)                                                        \
  template <class = void> ANYHIP_ANYWHERE bool operator op(ANYHIP_TWO a, ANYHIP_TWO b) { \
    return both(a, b);                                                                   \
  }
ANYHIP_OPERATOR(==, __hbeq2)
ANYHIP_OPERATOR(!=, __hbneu2)
ANYHIP_OPERATOR(<, __hblt2)
ANYHIP_OPERATOR(<=, __hble2)
ANYHIP_OPERATOR(>, __hbgt2)
ANYHIP_OPERATOR(>=, __hbge2)
#undef ANYHIP_OPERATOR

#ifdef __ANYHIP_KERNELS__
#define ANYHIP_MATH(name) ANYHIP_UNARY(ANYHIP_DEVICE, h##name, h2##name, name##f(float(a)))
ANYHIP_MATH(ceil)
ANYHIP_MATH(floor)
ANYHIP_MATH(rint)
ANYHIP_MATH(trunc)
ANYHIP_MATH(sin)
ANYHIP_MATH(cos)
ANYHIP_MATH(tanh)
ANYHIP_MATH(sqrt)
ANYHIP_MATH(rsqrt)
ANYHIP_MATH(exp)
ANYHIP_MATH(exp2)
ANYHIP_MATH(exp10)
ANYHIP_MATH(log)
ANYHIP_MATH(log2)
ANYHIP_MATH(log10)
ANYHIP_UNARY(ANYHIP_DEVICE, hrcp, h2rcp, 1.0f / a)
ANYHIP_UNARY(ANYHIP_DEVICE, htanh_approx, h2tanh_approx, __tanhf(a))
#undef ANYHIP_MATH

#define ANYHIP_ATOMIC(Type, Bits, instruction) \
  ANYHIP_INSTRUCTION(noconvergent) __device__ Bits instruction(Bits* address, Bits bits) { \
    return anyhip::atomic_update(address, [=](Bits old) { return anyhip::bit_cast<Type>(old) + anyhip::bit_cast<Type>(bits); }); \
  } \
  template <class = void> ANYHIP_DEVICE Type atomicAdd(Type* address, Type value) { \
    return anyhip::bit_cast<Type>(instruction(reinterpret_cast<Bits*>(address), anyhip::bit_cast<Bits>(value))); \
  } \
  template <class = void> ANYHIP_DEVICE Type unsafeAtomicAdd(Type* address, Type value) { \
    return atomicAdd<>(address, value); \
  }
ANYHIP_ATOMIC(ANYHIP_ONE, unsigned short, ANYHIP_NAME(__anyhip_instruction_add_, ))
ANYHIP_ATOMIC(ANYHIP_TWO, unsigned, ANYHIP_NAME(__anyhip_instruction_add_, 2))
#undef ANYHIP_ATOMIC
#endif

#undef ANYHIP_TERNARY
#undef ANYHIP_BINARY
#undef ANYHIP_UNARY
#undef ANYHIP_NATIVE_PAIR
#undef ANYHIP_NAME
#undef ANYHIP_FORMAT
#undef ANYHIP_TWO_RAW
#undef ANYHIP_ONE_RAW
#undef ANYHIP_TWO
#undef ANYHIP_ONE
