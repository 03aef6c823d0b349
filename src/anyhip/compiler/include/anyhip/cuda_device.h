// The rarer functions of CUDA's kernel language.
#pragma once

#include <anyhip/threads.h>

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
#include <anyhip/clusters.h>
#endif

// With no debugger to stop in, a breakpoint ends the launch.
template <class = void>
ANYHIP_DEVICE void __brkpt(int = 0) {
  __trap();
}

// Signals for a profiler's counters, which nothing here reads.
ANYHIP_DEVICE void __pm0() {}
ANYHIP_DEVICE void __pm1() {}
ANYHIP_DEVICE void __pm2() {}
ANYHIP_DEVICE void __pm3() {}
ANYHIP_DEVICE void __prof_trigger(int) {}

// A hint for the caches.
ANYHIP_DEVICE void* __nv_associate_access_property(const void* address, unsigned long long) {
  return const_cast<void*>(address);
}

template <class = void>
ANYHIP_DEVICE int syncthreads_count(bool predicate) {
  return __syncthreads_count(predicate);
}
template <class = void>
ANYHIP_DEVICE bool syncthreads_and(bool predicate) {
  return __syncthreads_and(predicate);
}
template <class = void>
ANYHIP_DEVICE bool syncthreads_or(bool predicate) {
  return __syncthreads_or(predicate);
}

// A template, since the driver has a function of this name, which programs also declare.
template <class = void>
ANYHIP_DEVICE void __assertfail(const void* expression, const void* file, unsigned line, const void* function,
                                size_t /* of a character */) {
  __anyhip_assert_fail(static_cast<const char*>(expression), static_cast<const char*>(file), line,
                       static_cast<const char*>(function));
}

// A __grid_constant__ parameter is an ordinary one here.
ANYHIP_DEVICE unsigned __isGridConstant(const void*) { return 0; }
ANYHIP_DEVICE size_t __cvta_generic_to_grid_constant(const void* pointer) { return reinterpret_cast<size_t>(pointer); }
ANYHIP_DEVICE void* __cvta_grid_constant_to_generic(size_t address) { return reinterpret_cast<void*>(address); }
