// CCCL's header, and the iterators that CUDA 12's CUB has and CCCL 3 has dropped.
#pragma once

#include_next <cub/cub.cuh>

#include <cub/iterator/constant_input_iterator.cuh>
#include <cub/iterator/counting_input_iterator.cuh>
#include <cub/iterator/discard_output_iterator.cuh>
#include <cub/iterator/transform_input_iterator.cuh>
