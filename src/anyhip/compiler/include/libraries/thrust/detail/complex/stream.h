// CCCL's header, where there are streams for its operators.
#pragma once

#include <cuda/__cccl_config>

#if _CCCL_HOSTED()
#include_next <thrust/detail/complex/stream.h>
#endif
