#pragma once

#include <cub/block/block_radix_rank.cuh>
#include <hipcub/config.hpp>
