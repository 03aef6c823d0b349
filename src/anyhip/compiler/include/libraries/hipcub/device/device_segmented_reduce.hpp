#pragma once

#include <cub/device/device_segmented_reduce.cuh>
#include <hipcub/config.hpp>
