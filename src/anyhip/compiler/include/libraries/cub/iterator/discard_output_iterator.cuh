// An iterator that CUDA 12's CUB has and CCCL 3 has dropped for Thrust's.
#pragma once

#include <thrust/iterator/discard_iterator.h>

#include <cub/config.cuh>

CUB_NAMESPACE_BEGIN
template <class Offset = ptrdiff_t>
using DiscardOutputIterator = THRUST_NS_QUALIFIER::discard_iterator<>;
CUB_NAMESPACE_END
