// Copies from global to shared memory that go on while a thread works. Before sm_80 each is done at once.
#pragma once

#include <cuda_awbarrier_primitives.h>

#ifdef __ANYHIP_KERNELS__
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
// Copies `present` bytes, and fills the rest with zeros.
#define ANYHIP_COPY(size, cache)                                                                             \
  ANYHIP_DEVICE void __nv_memcpy_async_shared_global_##size(void* to, const void* from, unsigned present) {  \
    asm volatile("cp.async." cache ".shared.global [%0], [%1], " #size ", %2;"                               \
                 :: "r"(unsigned(__cvta_generic_to_shared(to))), "l"(from), "r"(present) : "memory");        \
  }
ANYHIP_DEVICE void __pipeline_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }
ANYHIP_DEVICE void __pipeline_arrive_on(__mbarrier_t* barrier) {
  asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(unsigned(__cvta_generic_to_shared(barrier)))
               : "memory");
}
#define ANYHIP_WAIT(count) asm volatile("cp.async.wait_group " #count ";" ::: "memory")

#else
#define ANYHIP_COPY(size, cache)                                                                            \
  ANYHIP_DEVICE void __nv_memcpy_async_shared_global_##size(void* to, const void* from, unsigned present) { \
    if (present == size) {                                                                                  \
      __builtin_memcpy(__builtin_assume_aligned(to, size), __builtin_assume_aligned(from, size), size);     \
    } else {                                                                                                \
      for (unsigned i = 0; i < size; ++i)                                                                   \
        static_cast<char*>(to)[i] = i < present ? static_cast<const char*>(from)[i] : 0;                    \
    }                                                                                                       \
  }
ANYHIP_DEVICE void __pipeline_commit() {}
ANYHIP_DEVICE void __pipeline_arrive_on(__mbarrier_t*) {}
#define ANYHIP_WAIT(count) (void)0
#endif

ANYHIP_COPY(4, "ca")
ANYHIP_COPY(8, "ca")
ANYHIP_COPY(16, "cg")

// The size is 4, 8 or 16, and both addresses are multiples of it. The last `zeros` bytes are not read.
ANYHIP_DEVICE void __pipeline_memcpy_async(void* __restrict__ to, const void* __restrict__ from, size_t size,
                                           size_t zeros = 0) {
  switch (size) {
    case 4: return __nv_memcpy_async_shared_global_4(to, from, size - zeros);
    case 8: return __nv_memcpy_async_shared_global_8(to, from, size - zeros);
    case 16: return __nv_memcpy_async_shared_global_16(to, from, size - zeros);
    default: __trap();
  }
}

// Waits for all but the last batches that were committed. The instruction takes a constant.
ANYHIP_DEVICE void __pipeline_wait_prior(size_t batches) {
#define ANYHIP_CASE(count) \
  if (batches == count) ANYHIP_WAIT(count)
  ANYHIP_CASE(0);
  ANYHIP_CASE(1);
  ANYHIP_CASE(2);
  ANYHIP_CASE(3);
  ANYHIP_CASE(4);
  ANYHIP_CASE(5);
  ANYHIP_CASE(6);
  ANYHIP_CASE(7);
  if (batches >= 8) ANYHIP_WAIT(8);
}
#undef ANYHIP_CASE
#undef ANYHIP_WAIT
#undef ANYHIP_COPY
#endif
