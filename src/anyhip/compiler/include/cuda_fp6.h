// 6-bit floating point, singly and packed in twos and fours, a byte each. These types only convert.
#pragma once
#define ANYHIP_CUDA_HEADER 1

#include <anyhip/tiny_floats.h>

enum __nv_fp6_interpretation_t { __NV_E2M3, __NV_E3M2 };

using __nv_fp6_storage_t = unsigned char;
using __nv_fp6x2_storage_t = unsigned short;
using __nv_fp6x4_storage_t = unsigned int;

namespace anyhip {
using E2M3 = TinyFormat<6, 3, 1>;
using E3M2 = TinyFormat<6, 2, 3>;
}  // namespace anyhip

ANYHIP_TINY_TYPES(fp6, e2m3, anyhip::E2M3, 8)
ANYHIP_TINY_TYPES(fp6, e3m2, anyhip::E3M2, 8)
ANYHIP_TINY_FUNCTIONS(fp6, anyhip::E2M3, anyhip::E3M2, 8)
