#pragma once

#include <cub/device/device_adjacent_difference.cuh>
#include <hipcub/config.hpp>
