// CUDA's names for 8-bit floating point.
#pragma once
#define ANYHIP_CUDA_HEADER 1

#include <cuda_bf16.h>
#include <hip/hip_fp8.h>

using __nv_fp8_interpretation_t = __hip_fp8_interpretation_t;
using __nv_saturation_t = __hip_saturation_t;
using __nv_fp8_storage_t = __hip_fp8_storage_t;
using __nv_fp8x2_storage_t = __hip_fp8x2_storage_t;
using __nv_fp8x4_storage_t = __hip_fp8x4_storage_t;

constexpr __nv_fp8_interpretation_t __NV_E4M3 = __HIP_E4M3, __NV_E5M2 = __HIP_E5M2;
constexpr __nv_saturation_t __NV_NOSAT = __HIP_NOSAT, __NV_SATFINITE = __HIP_SATFINITE;

ANYHIP_FP8_TYPES(__nv, e4m3, __HIP_E4M3)
ANYHIP_FP8_TYPES(__nv, e5m2, __HIP_E5M2)
ANYHIP_FP8_FUNCTIONS(__nv)
