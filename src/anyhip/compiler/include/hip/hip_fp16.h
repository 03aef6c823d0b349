// IEEE half precision: __half and __half2.
#pragma once
#include <anyhip/hide_macros.h>

#include <anyhip/float16_formats.h>
#include <anyhip/language.h>

#if defined(__ANYHIP_KERNELS__) && !defined(ANYHIP_CUDA_DIALECT)
namespace anyhip {
struct NativeHalves {
  _Float16 x, y;
};
}  // namespace anyhip
#define ANYHIP_NATIVE_PAIR anyhip::NativeHalves

struct __half_raw {
  union {
    _Float16 data;
    unsigned short x;
  };
};
struct __attribute__((aligned(4))) __half2_raw {
  union {
    __extension__ struct {
      unsigned short x, y;
    };
    anyhip::NativeHalves data;
  };
};
#else
struct __half_raw {
  unsigned short x;
};
struct __attribute__((aligned(4))) __half2_raw {
  unsigned short x, y;
};
#endif

#define ANYHIP_ONE __half
#define ANYHIP_TWO __half2
#define ANYHIP_ONE_RAW __half_raw
#define ANYHIP_TWO_RAW __half2_raw
#define ANYHIP_FORMAT anyhip::HalfFormat
#define ANYHIP_NAME(before, after) before##half##after
#include <anyhip/float16.h>

using half = __half;
using half2 = __half2;

ANYHIP_ANYWHERE __half2 __half2half2(__half a) { return {a, a}; }

// The last parameter asks for saturation, which only the integer forms have.
ANYHIP_ANYWHERE float amd_mixed_dot(__half2 a, __half2 b, float sum, bool) {
  return float(a.x) * b.x + float(a.y) * b.y + sum;
}

#define HIPRT_ZERO_FP16 __ushort_as_half(0x0000)
#define HIPRT_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define HIPRT_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define HIPRT_ONE_FP16 __ushort_as_half(0x3c00)
#define HIPRT_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define HIPRT_INF_FP16 __ushort_as_half(0x7c00)
#define HIPRT_NAN_FP16 __ushort_as_half(0x7fff)

#include <anyhip/restore_macros.h>
