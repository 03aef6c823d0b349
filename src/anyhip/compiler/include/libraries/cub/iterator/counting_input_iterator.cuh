// An iterator that CUDA 12's CUB has and CCCL 3 has dropped for Thrust's.
#pragma once

#include <thrust/iterator/counting_iterator.h>

#include <cub/config.cuh>

CUB_NAMESPACE_BEGIN
template <class Value, class Offset = ptrdiff_t>
using CountingInputIterator = THRUST_NS_QUALIFIER::counting_iterator<Value>;
CUB_NAMESPACE_END
