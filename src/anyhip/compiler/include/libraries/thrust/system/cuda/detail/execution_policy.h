// CCCL's header, and rocThrust's names for the device's system, such as thrust::hip::par.
#pragma once

#include <cub/config.cuh>

// A template names it. NVRTC would look for it only if that were used, and clang does at once.
#if _CCCL_COMPILER(NVRTC)
CUB_NAMESPACE_BEGIN
cudaError_t SyncStream(cudaStream_t);
CUB_NAMESPACE_END
#endif

#include_next <thrust/system/cuda/detail/execution_policy.h>

#ifndef ANYHIP_CUDA_DIALECT
// Programs count on getting these, as they do through rocPRIM.
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>

#define THRUST_DEVICE_SYSTEM_HIP THRUST_DEVICE_SYSTEM_CUDA

THRUST_NAMESPACE_BEGIN
namespace hip = cuda;
namespace hip_rocprim = cuda_cub;
namespace system {
namespace hip = cuda;
}
THRUST_NAMESPACE_END
#endif
