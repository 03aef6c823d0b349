// A barrier in shared memory that threads arrive at and wait for in separate steps.
#pragma once

#include <cuda_runtime.h>
#include <stdint.h>

typedef uint64_t __mbarrier_t;
typedef uint64_t __mbarrier_token_t;

#ifdef __ANYHIP_KERNELS__
ANYHIP_ANYWHERE uint32_t __mbarrier_maximum_count() { return (1u << 20) - 1; }

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define ANYHIP_BARRIER "r"(unsigned(__cvta_generic_to_shared(barrier)))
#define ANYHIP_ARRIVE(name, instruction)                                                          \
  ANYHIP_DEVICE __mbarrier_token_t name(__mbarrier_t* barrier) {                                  \
    __mbarrier_token_t token;                                                                     \
    asm volatile(instruction ".shared.b64 %0, [%1];" : "=l"(token) : ANYHIP_BARRIER : "memory");  \
    return token;                                                                                 \
  }
#define ANYHIP_TEST(name, instruction, Type, constraint)                                          \
  ANYHIP_DEVICE bool name(__mbarrier_t* barrier, Type phase) {                                    \
    unsigned is_over;                                                                             \
    asm volatile("{ .reg .pred p; " instruction ".shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }" \
                 : "=r"(is_over) : ANYHIP_BARRIER, constraint(+phase) : "memory");                \
    return is_over;                                                                               \
  }
ANYHIP_DEVICE void __mbarrier_init(__mbarrier_t* barrier, uint32_t expected) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::ANYHIP_BARRIER, "r"(expected) : "memory");
}
ANYHIP_DEVICE void __mbarrier_inval(__mbarrier_t* barrier) {
  asm volatile("mbarrier.inval.shared.b64 [%0];" ::ANYHIP_BARRIER : "memory");
}
ANYHIP_ARRIVE(__mbarrier_arrive, "mbarrier.arrive")
ANYHIP_ARRIVE(__mbarrier_arrive_and_drop, "mbarrier.arrive_drop")
ANYHIP_TEST(__mbarrier_test_wait, "mbarrier.test_wait", __mbarrier_token_t, "l")
ANYHIP_TEST(__mbarrier_test_wait_parity, "mbarrier.test_wait.parity", bool, "r")
ANYHIP_DEVICE uint32_t __mbarrier_token_pending_count(__mbarrier_token_t token) {
  uint32_t count;
  asm("mbarrier.pending_count.b64 %0, %1;" : "=r"(count) : "l"(token));
  return count;
}
#undef ANYHIP_TEST
#undef ANYHIP_ARRIVE
#undef ANYHIP_BARRIER

#else
// Older GPUs have no such instructions. The top bit is the phase's parity. Below it are the arrivals
// that this phase still needs, from bit 32, and those that each phase needs, from bit 0.
ANYHIP_DEVICE void __mbarrier_init(__mbarrier_t* barrier, uint32_t expected) {
  *barrier = uint64_t(expected) << 32 | expected;
}
ANYHIP_DEVICE void __mbarrier_inval(__mbarrier_t*) {}
ANYHIP_DEVICE uint32_t __mbarrier_token_pending_count(__mbarrier_token_t token) { return token << 1 >> 33; }

namespace anyhip {
ANYHIP_DEVICE __mbarrier_token_t arrive(__mbarrier_t* barrier, bool drops) {
  __threadfence_block();
  const uint64_t before = __atomic_fetch_sub(barrier, (1ull << 32) + drops, __ATOMIC_RELAXED);
  if (__mbarrier_token_pending_count(before) == 1)
    __atomic_fetch_add(barrier, 1ull << 63 | (before - drops) << 32, __ATOMIC_RELAXED);
  return before;
}
}  // namespace anyhip

ANYHIP_DEVICE __mbarrier_token_t __mbarrier_arrive(__mbarrier_t* barrier) { return anyhip::arrive(barrier, false); }
ANYHIP_DEVICE __mbarrier_token_t __mbarrier_arrive_and_drop(__mbarrier_t* barrier) {
  return anyhip::arrive(barrier, true);
}
ANYHIP_DEVICE bool __mbarrier_test_wait_parity(__mbarrier_t* barrier, bool parity) {
  const bool is_over = __atomic_load_n(barrier, __ATOMIC_RELAXED) >> 63 != parity;
  __threadfence_block();
  return is_over;
}
ANYHIP_DEVICE bool __mbarrier_test_wait(__mbarrier_t* barrier, __mbarrier_token_t token) {
  return __mbarrier_test_wait_parity(barrier, token >> 63);
}
#endif

// These may give up at any time before the limit.
ANYHIP_DEVICE bool __mbarrier_try_wait(__mbarrier_t* barrier, __mbarrier_token_t token, uint32_t nanoseconds) {
  return __mbarrier_test_wait(barrier, token);
}
ANYHIP_DEVICE bool __mbarrier_try_wait_parity(__mbarrier_t* barrier, bool parity, uint32_t nanoseconds) {
  return __mbarrier_test_wait_parity(barrier, parity);
}
#endif
