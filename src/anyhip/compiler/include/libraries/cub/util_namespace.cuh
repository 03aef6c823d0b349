// CCCL's header. Code that was ported to HIP declares `namespace cub = hipcub;`, which it may only
// if the name is free. So in HIP, CUB lies one inline namespace down.
#pragma once

#include <cuda/__cccl_config>

#if !defined(ANYHIP_CUDA_DIALECT) && !defined(CUB_NS_QUALIFIER) && !defined(CUB_WRAPPED_NAMESPACE) && \
    !defined(THRUST_CUB_WRAPPED_NAMESPACE)
#define ANYHIP_CUB_IS_INLINE
#define CUB_NS_PREFIX inline namespace anyhip_hip {
#define CUB_NS_POSTFIX }
#define CUB_NS_QUALIFIER ::cub
#endif

#include_next <cub/util_namespace.cuh>
