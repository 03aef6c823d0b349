#pragma once

#include <cub/warp/warp_scan.cuh>
#include <hipcub/config.hpp>
