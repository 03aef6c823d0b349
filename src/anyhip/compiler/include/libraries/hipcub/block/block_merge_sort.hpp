#pragma once

#include <cub/block/block_merge_sort.cuh>
#include <hipcub/config.hpp>
