#pragma once

#include <cub/warp/warp_reduce.cuh>
#include <hipcub/config.hpp>
