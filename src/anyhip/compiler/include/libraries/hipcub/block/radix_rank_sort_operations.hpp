#pragma once

#include <cub/block/radix_rank_sort_operations.cuh>
#include <hipcub/config.hpp>
