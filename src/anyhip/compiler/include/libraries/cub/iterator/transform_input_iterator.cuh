// An iterator that CUDA 12's CUB has and CCCL 3 has dropped for Thrust's.
#pragma once

#include <thrust/iterator/transform_iterator.h>

#include <cub/config.cuh>

CUB_NAMESPACE_BEGIN
template <class Value, class Convert, class Iterator, class Offset = ptrdiff_t>
using TransformInputIterator = THRUST_NS_QUALIFIER::transform_iterator<Convert, Iterator, Value, Value>;
CUB_NAMESPACE_END
