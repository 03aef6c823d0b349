#pragma once

#include <cub/warp/warp_merge_sort.cuh>
#include <hipcub/config.hpp>
