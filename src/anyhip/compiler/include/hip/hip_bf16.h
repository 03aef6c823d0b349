// Brain floating point: __hip_bfloat16 and __hip_bfloat162.
#pragma once
#include <anyhip/hide_macros.h>

#include <hip/hip_fp16.h>

// Libraries declare these ahead as structs, so the dialect's name is the struct's own.
#ifdef ANYHIP_CUDA_DIALECT
#define __hip_bfloat16 __nv_bfloat16
#define __hip_bfloat162 __nv_bfloat162
#endif

struct __hip_bfloat16_raw {
  unsigned short x;
};
struct __attribute__((aligned(4))) __hip_bfloat162_raw {
  unsigned short x, y;
};

#define ANYHIP_ONE __hip_bfloat16
#define ANYHIP_TWO __hip_bfloat162
#define ANYHIP_ONE_RAW __hip_bfloat16_raw
#define ANYHIP_TWO_RAW __hip_bfloat162_raw
#define ANYHIP_FORMAT anyhip::BFloat16Format
#define ANYHIP_NAME(before, after) before##bfloat16##after
#include <anyhip/float16.h>

ANYHIP_ANYWHERE __hip_bfloat162 __bfloat162bfloat162(__hip_bfloat16 a) { return {a, a}; }

#define HIPRT_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define HIPRT_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define HIPRT_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define HIPRT_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define HIPRT_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define HIPRT_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define HIPRT_NAN_BF16 __ushort_as_bfloat16(0x7fff)

#include <anyhip/restore_macros.h>
