/* What cuda_runtime_api.h has beside the table. */
#pragma once

static inline __host__ __device__ cudaPitchedPtr make_cudaPitchedPtr(void* ptr, size_t pitch, size_t xsize,
                                                                     size_t ysize) {
  cudaPitchedPtr made = {ptr, pitch, xsize, ysize};
  return made;
}

static inline __host__ __device__ cudaPos make_cudaPos(size_t x, size_t y, size_t z) {
  cudaPos made = {x, y, z};
  return made;
}

static inline __host__ __device__ cudaExtent make_cudaExtent(size_t width, size_t height, size_t depth) {
  cudaExtent made = {width, height, depth};
  return made;
}

#ifdef __cplusplus
extern "C++" {
#include <anyhip/api_cuda_overloads.h>
}
#endif

#if defined(__ANYHIP_KERNELS__) && defined(ANYHIP_CUDA_DIALECT)
/* Clang turns <<< >>> into calls of these two HIP names. The second is defined in each file, so
 * that the launch is CUDA's. HIP's header may follow, and must not declare the first again. */
extern "C" __attribute__((visibility("default"))) cudaError_t __hipPushCallConfiguration(dim3 grid, dim3 block,
                                                                                         size_t shared = 0,
                                                                                         cudaStream_t stream = 0);
#define __hipPushCallConfiguration __anyhip_declared_again

#ifdef HIP_API_PER_THREAD_DEFAULT_STREAM
#define ANYHIP_LAUNCHER hipLaunchKernel_spt
#define ANYHIP_LAUNCHER_SYMBOL "hipLaunchKernel_spt"
#else
#define ANYHIP_LAUNCHER hipLaunchKernel
#define ANYHIP_LAUNCHER_SYMBOL "hipLaunchKernel"
#endif
extern "C++" {
static cudaError_t ANYHIP_LAUNCHER(const struct anyhipStub*, dim3, dim3, void**, size_t,
                                   cudaStream_t) __asm__(ANYHIP_LAUNCHER_SYMBOL);
__attribute__((used, nodebug)) static cudaError_t ANYHIP_LAUNCHER(const anyhipStub* kernel, dim3 grid, dim3 block,
                                                                  void** arguments, size_t shared,
                                                                  cudaStream_t stream) {
  return cudaLaunchKernel((const void*)kernel, grid, block, arguments, shared, stream);
}
}
#elif defined(__ANYHIP_KERNELS__)
#include <hip/hip_runtime_api.h> /* for <<< >>> */
#endif
