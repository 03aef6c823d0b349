#pragma once

#include <cub/block/block_reduce.cuh>
#include <hipcub/config.hpp>
