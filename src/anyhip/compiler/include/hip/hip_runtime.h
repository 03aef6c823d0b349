/* HIP: the kernel language and, unless only device code is being compiled, the runtime's API. */
#pragma once
#include <anyhip/hide_macros.h>

#include <anyhip/language.h>

#ifndef __HIPCC_RTC__
#include <hip/channel_descriptor.h>
#include <hip/hip_runtime_api.h>
#include <hip/hip_texture_types.h>
#endif

#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_DYNAMIC_SHARED(Type, name) extern __shared__ Type name[];
#define HIP_DYNAMIC_SHARED_ATTRIBUTE

#ifdef __ANYHIP_KERNELS__
/* In two steps, so that the kernel may be a macro that holds commas. */
#define ANYHIP_LAUNCH(kernel, grid, block, shared_bytes, stream, ...)   \
  do {                                                                  \
    kernel<<<(grid), (block), (shared_bytes), (stream)>>>(__VA_ARGS__); \
  } while (0)
#define hipLaunchKernelGGL(kernel, ...) ANYHIP_LAUNCH((kernel), __VA_ARGS__)
#endif

#include <anyhip/restore_macros.h>
