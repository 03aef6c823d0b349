// The device primitives that, on the CPU, are made of other primitives.
#define ANYHIP_DEFINES_PRIMITIVES
#include <anyhip/primitives.h>

#define PRIMITIVE extern "C" __attribute__((device, always_inline))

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

// As LLVM's intrinsics these fold and vectorise. The rest of `__nv_*` become calls of the C library.
#define UNARY(name)                                                   \
  PRIMITIVE float __nv_##name##f(float x) { return __builtin_##name##f(x); } \
  PRIMITIVE double __nv_##name(double x) { return __builtin_##name(x); }
#define BINARY(name)                                                              \
  PRIMITIVE float __nv_##name##f(float x, float y) { return __builtin_##name##f(x, y); } \
  PRIMITIVE double __nv_##name(double x, double y) { return __builtin_##name(x, y); }
#define FAST(name) \
  UNARY(name) PRIMITIVE float __nv_fast_##name##f(float x) { return __builtin_##name##f(x); }

UNARY(sqrt)
UNARY(fabs)
UNARY(floor)
UNARY(ceil)
UNARY(trunc)
UNARY(rint)
UNARY(nearbyint)
UNARY(round)
UNARY(exp2)
FAST(sin) FAST(cos) FAST(tan) FAST(exp) FAST(exp10) FAST(log) FAST(log2) FAST(log10) BINARY(pow)
BINARY(fmin)
BINARY(fmax)
BINARY(copysign)

PRIMITIVE float __nv_fast_powf(float x, float y) { return __builtin_powf(x, y); }
PRIMITIVE float __nv_fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
PRIMITIVE double __nv_fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
