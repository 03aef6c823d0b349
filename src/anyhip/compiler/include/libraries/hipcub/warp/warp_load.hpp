#pragma once

#include <cub/warp/warp_load.cuh>
#include <hipcub/config.hpp>
