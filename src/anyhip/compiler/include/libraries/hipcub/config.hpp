// hipCUB is CUB under another name, as it is on NVIDIA's platform.
#pragma once

#include <hip/hip_runtime.h>
// Programs count on getting these, as they do through rocPRIM.
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>

#include <cub/config.cuh>
#include <cub/thread/thread_operators.cuh>
#include <cub/util_debug.cuh>

#define HIPCUB_CUB_API 1
#define HIPCUB_NAMESPACE hipcub
#define BEGIN_HIPCUB_NAMESPACE namespace hipcub {
#define END_HIPCUB_NAMESPACE }
#define HIPCUB_HOST __host__
#define HIPCUB_DEVICE __device__
#define HIPCUB_HOST_DEVICE __host__ __device__
#define HIPCUB_SHARED_MEMORY __shared__
#define HIPCUB_FORCEINLINE __forceinline__
#define HIPCUB_RUNTIME_FUNCTION __host__
#define HIPCUB_WARP_THREADS 32
#define HIPCUB_DEVICE_WARP_THREADS 32
#define HIPCUB_HOST_WARP_THREADS 32
#define HIPCUB_WARP_SIZE_32 32u
#define HIPCUB_WARP_SIZE_64 64u
#define HIPCUB_MAX_WARP_SIZE HIPCUB_WARP_SIZE_64
#define HipcubDebug(error) CubDebug(error)

#ifdef ANYHIP_CUB_IS_INLINE
// Programs could not open an alias again, and a second namespace would make their `cub` ambiguous.
inline namespace anyhip_hip {
namespace hipcub = cub;  // For those that define `cub` as a macro.
}
#define hipcub anyhip_hip::cub
#pragma clang diagnostic ignored "-Winline-namespace-reopened-noninline"
#else
namespace hipcub {
using namespace CUB_NS_QUALIFIER;
}
#endif
