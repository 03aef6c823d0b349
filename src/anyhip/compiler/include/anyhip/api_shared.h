/* What the generated headers of HIP's and CUDA's calls both use. */
#pragma once

#include <anyhip/qualifiers.h>
/* After the qualifiers, which settle the dialect. */
#include <anyhip/api_handle_tags.h>

#ifdef __cplusplus
#define ANYHIP_DEFAULT(value) = value
#else
#include <stdbool.h>
#define ANYHIP_DEFAULT(value)
#endif

#if defined(HIP_API_PER_THREAD_DEFAULT_STREAM) || defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)
#define ANYHIP_PER_THREAD_STREAM 1
#define ANYHIP_STREAM_SUFFIX "_spt"
#else
#define ANYHIP_STREAM_SUFFIX ""
#endif
