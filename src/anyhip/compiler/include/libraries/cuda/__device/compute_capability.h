// This header of CCCL reads __CUDA_ARCH__ itself, which HIP does not have.
#pragma once

#include <cuda/__cccl_config>

#if defined(__ANYHIP_DEVICE__) && !defined(__CUDA_ARCH__)
#define __CUDA_ARCH__ __CUDA_MINIMUM_ARCH__
#include_next <cuda/__device/compute_capability.h>
#undef __CUDA_ARCH__
#else
#include_next <cuda/__device/compute_capability.h>
#endif
