/* The kernel language that needs no include of its own. A host compiler gets the types alone. */
#pragma once
#include <anyhip/hide_macros.h>

#include <anyhip/prelude.h>
#include <anyhip/vector_types.h>
#include <hip/hip_common.h>

/* Programs count on getting these with the runtime's header. */
#ifndef __HIPCC_RTC__
#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef __cplusplus
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>
#endif
#endif

#ifdef __ANYHIP_KERNELS__
/* nvcc lets a program define its own. */
#ifdef __ANYHIP_OWN_WARP_SIZE__
#define warpSize __anyhip_warp_size
#endif
#include <anyhip/address_spaces.h>
#include <anyhip/atomics.h>
#include <anyhip/intrinsics.h>
#include <anyhip/sampling.h>
#include <anyhip/threads.h>
#include <anyhip/warp.h>

#undef warpSize

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
#ifndef ANYHIP_CUDA_DIALECT
#include <anyhip/amd.h>

typedef unsigned char uchar;
typedef unsigned long long ullong;
#endif
#endif

#include <anyhip/restore_macros.h>
