// CCCL's header, and rocThrust's names for the device's system, such as thrust::hip::par.
#pragma once

#include_next <thrust/system/cuda/detail/execution_policy.h>

#ifndef ANYHIP_CUDA_DIALECT
#define THRUST_DEVICE_SYSTEM_HIP THRUST_DEVICE_SYSTEM_CUDA

THRUST_NAMESPACE_BEGIN
namespace hip = cuda;
namespace hip_rocprim = cuda_cub;
namespace system {
namespace hip = cuda;
}
THRUST_NAMESPACE_END
#endif
