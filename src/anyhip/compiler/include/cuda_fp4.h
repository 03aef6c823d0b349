// 4-bit floating point, singly and packed in twos and fours. These types only convert.
#pragma once
#define ANYHIP_CUDA_HEADER 1

#include <cuda_fp6.h>

enum __nv_fp4_interpretation_t { __NV_E2M1 };

using __nv_fp4_storage_t = unsigned char;
using __nv_fp4x2_storage_t = unsigned char;
using __nv_fp4x4_storage_t = unsigned short;

namespace anyhip {
using E2M1 = TinyFormat<4, 1, 1>;
}  // namespace anyhip

ANYHIP_TINY_TYPES(fp4, e2m1, anyhip::E2M1, 4)
ANYHIP_TINY_FUNCTIONS(fp4, anyhip::E2M1, anyhip::E2M1, 4)
