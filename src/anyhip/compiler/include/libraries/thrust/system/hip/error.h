#pragma once

#include <thrust/system/cuda/error.h>

THRUST_NAMESPACE_BEGIN
namespace system {
inline const error_category& hip_category() { return cuda_category(); }
}  // namespace system
using system::hip_category;
THRUST_NAMESPACE_END
