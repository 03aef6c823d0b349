// CCCL's header, and the iterators that come with it in CUDA 12 and ROCm.
#pragma once

#include_next <thrust/device_vector.h>

#include <thrust/iterator/constant_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/reverse_iterator.h>
#include <thrust/swap.h>
#include <thrust/zip_function.h>
