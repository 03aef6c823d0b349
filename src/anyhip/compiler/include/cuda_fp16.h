// CUDA's names for half precision.
#pragma once
#define ANYHIP_CUDA_HEADER 1

#include <hip/hip_fp16.h>

using __nv_half = __half;
using __nv_half2 = __half2;
using nv_half = __half;
using nv_half2 = __half2;

#define CUDART_ZERO_FP16 HIPRT_ZERO_FP16
#define CUDART_NEG_ZERO_FP16 HIPRT_NEG_ZERO_FP16
#define CUDART_MIN_DENORM_FP16 HIPRT_MIN_DENORM_FP16
#define CUDART_ONE_FP16 HIPRT_ONE_FP16
#define CUDART_MAX_NORMAL_FP16 HIPRT_MAX_NORMAL_FP16
#define CUDART_INF_FP16 HIPRT_INF_FP16
#define CUDART_NAN_FP16 HIPRT_NAN_FP16
