#pragma once

#include <cub/device/device_merge_sort.cuh>
#include <hipcub/config.hpp>
