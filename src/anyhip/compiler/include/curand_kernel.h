// cuRAND's generators, for kernels.
#pragma once
#include <anyhip/hide_macros.h>
#define ANYHIP_CUDA_HEADER 1

#ifndef __HIPCC_RTC__
#include <curand.h>
#endif

#define ANYHIP_RAND(name) curand##name
#include <anyhip/random/device_calls.h>

#define CURAND_2POW32_INV 2.3283064e-10f
#define CURAND_2POW32_INV_DOUBLE 2.3283064365386963e-10
#define CURAND_2POW53_INV_DOUBLE 1.1102230246251565e-16

#include <anyhip/restore_macros.h>
