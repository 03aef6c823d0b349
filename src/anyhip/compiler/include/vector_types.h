/* float4 and its kin. */
#pragma once
#define ANYHIP_CUDA_HEADER 1

#include <anyhip/vector_types.h>
