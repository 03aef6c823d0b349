#pragma once

#include <cub/device/device_radix_sort.cuh>
#include <hipcub/config.hpp>
