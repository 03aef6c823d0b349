/* Cooperative groups. */
#pragma once
#define ANYHIP_CUDA_HEADER 1

#include <hip/hip_cooperative_groups.h>
