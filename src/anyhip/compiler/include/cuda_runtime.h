/* CUDA: the kernel language and, unless only device code is being compiled, the runtime's API. */
#pragma once
#include <anyhip/hide_macros.h>
#define ANYHIP_CUDA_HEADER 1
#define __CUDA_RUNTIME_H__

#include <anyhip/language.h>
#include <device_double_functions.h>

#ifdef __cplusplus
#include <anyhip/extremes.h>
#endif
#ifdef __ANYHIP_KERNELS__
#include <anyhip/cuda_device.h>
#include <anyhip/packed.h>
#endif

#ifndef __HIPCC_RTC__
#include <cuda_runtime_api.h>
#if defined(__ANYHIP_KERNELS__) && defined(ANYHIP_CUDA_DIALECT)
#include <anyhip/device_runtime.h>
#endif
#endif

#include <anyhip/restore_macros.h>
