#pragma once

#include <cub/warp/warp_exchange.cuh>
#include <hipcub/config.hpp>
