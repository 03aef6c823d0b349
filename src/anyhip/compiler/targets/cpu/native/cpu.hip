// The device primitives that, on the CPU, are made of other primitives.
#define ANYHIP_DEFINES_PRIMITIVES
#include <anyhip/primitives.h>

#include "maths.h"

#define PRIMITIVE extern "C" __attribute__((device, always_inline))

#include "textures.h"

extern "C" {
// The thread's number in its block.
__ANYHIP_PURE unsigned __anyhip_thread_index();
// A word that the block's threads share.
__ANYHIP_PURE unsigned* __anyhip_tally();
// Waits for the other blocks.
__ANYHIP_EFFECT void __anyhip_meet_blocks();
}

PRIMITIVE bool __anyhip_on_gpu() { return false; }

PRIMITIVE unsigned __anyhip_barrier_count(unsigned predicate) {
  *__anyhip_tally() = 0;
  __anyhip_barrier();
  __atomic_fetch_add(__anyhip_tally(), predicate != 0, __ATOMIC_RELAXED);
  __anyhip_barrier();
  unsigned count = *__anyhip_tally();
  __anyhip_barrier();
  return count;
}

// Any thread may have returned, so the first to come speaks for the block.
PRIMITIVE void __anyhip_grid_sync() {
  if (!__anyhip_cooperative()) __anyhip_trap();
  *__anyhip_tally() = 0;
  __anyhip_barrier();
  if (!__atomic_exchange_n(__anyhip_tally(), 1, __ATOMIC_RELAXED)) __anyhip_meet_blocks();
  __anyhip_barrier();
}

// The real is brought into range first, which takes fewer instructions than mending the integer.
template <class Integer, class Real>
ANYHIP_DEVICE Integer saturate(Real x) {
  constexpr int bits = 8 * sizeof(Integer), digits = anyhip::Layout<Real>::fraction + 1;
  constexpr Integer top = Integer(1ull << (bits - 1)), least = top < 0 ? top : 0, most = ~least;
  constexpr Integer beyond = bits > digits ? most >> digits : 0;  // What `most` has too many digits for.
  constexpr Real low = least, high = most - beyond;
  Real within = x == x ? x : sizeof(Real) == 4 && bits == 32 ? 0 : Real(top);
  within = within > low ? within : low;
  within = within < high ? within : high;
  return Integer(within) | (x > high ? beyond : 0);
}
#define CONVERT(Real, name, Integer) \
  PRIMITIVE Integer __anyhip_##Real##_to_##name(Real x) { return saturate<Integer>(x); }
ANYHIP_EACH_CONVERSION(CONVERT)

PRIMITIVE float __anyhip_divide(float x, float y) { return x / y; }

// These are instructions. Any `__nv_*` that is not defined here becomes a call, as maths.py chooses.
#define UNARY(name)                                                          \
  PRIMITIVE float __nv_##name##f(float x) { return __builtin_##name##f(x); } \
  PRIMITIVE double __nv_##name(double x) { return __builtin_##name(x); }
#define BINARY(name, builtin)                                                               \
  PRIMITIVE float __nv_##name##f(float x, float y) { return __builtin_##builtin##f(x, y); } \
  PRIMITIVE double __nv_##name(double x, double y) { return __builtin_##builtin(x, y); }
UNARY(sqrt)
UNARY(fabs)
UNARY(floor)
UNARY(ceil)
UNARY(trunc)
UNARY(rint)
UNARY(nearbyint)
UNARY(round)
BINARY(fmin, fminimum_num)
BINARY(fmax, fmaximum_num)
BINARY(copysign, copysign)
PRIMITIVE float __nv_fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
PRIMITIVE double __nv_fma(double x, double y, double z) { return __builtin_fma(x, y, z); }

// The C library's, under their own names.
__ANYHIP_MATHS double library_sin(double) __asm__("sin"), library_cos(double) __asm__("cos"),
    library_cbrt(double) __asm__("cbrt");
extern "C" __ANYHIP_MATHS float __nv_powf(float, float), __nv_tanhf(float);

PRIMITIVE float __nv_expf(float x) { return anyhip::exponential(x); }
PRIMITIVE double __nv_exp(double x) { return anyhip::exponential(x); }
PRIMITIVE float __nv_logf(float x) { return anyhip::logarithm(x); }
PRIMITIVE double __nv_sin(double x) { return __builtin_fabs(x) > 0x1p30 ? library_sin(x) : anyhip::sine(x, 0); }
PRIMITIVE double __nv_cos(double x) { return __builtin_fabs(x) > 0x1p30 ? library_cos(x) : anyhip::sine(x, 1); }
// A step of Newton's method makes the root of a cube exact.
PRIMITIVE double __nv_cbrt(double x) {
  const bool small = __builtin_fabs(x) < 0x1p-900;  // The step would underflow.
  x *= small ? 0x1p180 : 1;
  const double root = library_cbrt(x), square = root * root;
  const double excess = anyhip::fused(anyhip::fused(root, root, -square), root, anyhip::fused(square, root, -x));
  const double better = root - excess / (3 * square);
  return (better == better ? better : root) * (small ? 0x1p-60 : 1);
}

// The quick functions are the exact ones, but for the operands where a GPU's give something else.
#define QUICK(name)                             \
  extern "C" __ANYHIP_MATHS float __nv_##name(float); \
  PRIMITIVE float __nv_fast_##name(float x) { return __nv_##name(x); }
QUICK(sinf)
QUICK(cosf)
QUICK(tanf)
QUICK(exp10f)
QUICK(log2f)
QUICK(log10f)
PRIMITIVE float __nv_fast_expf(float x) { return __nv_expf(x); }
PRIMITIVE float __nv_fast_logf(float x) { return __nv_logf(x); }
PRIMITIVE float __anyhip_quick_tanh(float x) { return __nv_tanhf(x); }
// It is exp2(y * log2(x)).
PRIMITIVE float __nv_fast_powf(float x, float y) {
  const float power = __nv_powf(__builtin_fabsf(x), y);
  const float logarithm = (x == 0) | (x == __builtin_inff()) ? __builtin_inff() : x - 1;
  return (x < 0) | __builtin_isnan(y * logarithm) ? __builtin_nanf("") : power;
}
// It multiplies by the reciprocal, which is 0 where it would be denormal.
PRIMITIVE float __nv_fast_fdividef(float x, float y) {
  return x / (__builtin_fabsf(y) > 0x1p126f ? __builtin_copysignf(__builtin_inff(), y) : y);
}
