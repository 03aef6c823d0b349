// CCCL's header, and the operators that CUDA 12's CUB has and CCCL 3 has dropped.
#pragma once

#include_next <cub/thread/thread_operators.cuh>

#include <cuda/functional>
#include <cuda/std/functional>

CUB_NAMESPACE_BEGIN
using Equality = ::cuda::std::equal_to<>;
using Inequality = ::cuda::std::not_equal_to<>;
using Sum = ::cuda::std::plus<>;
using Difference = ::cuda::std::minus<>;
using Division = ::cuda::std::divides<>;
using Max = ::cuda::maximum<>;
using Min = ::cuda::minimum<>;
CUB_NAMESPACE_END

#ifndef CUB_MAX
#define CUB_MAX(a, b) ((a) < (b) ? (b) : (a))
#define CUB_MIN(a, b) ((b) < (a) ? (b) : (a))
#endif
