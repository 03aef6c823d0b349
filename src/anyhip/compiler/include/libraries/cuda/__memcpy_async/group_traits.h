// This header of CCCL declares NVIDIA's groups ahead, which would clash with ours. It uses them
// only to choose a quicker copy on GPUs of compute capability 9.0 and up.
#pragma once

#include <cuda/std/detail/__config>

#define cooperative_groups __nvidia_cooperative_groups
#include_next <cuda/__memcpy_async/group_traits.h>
#undef cooperative_groups
