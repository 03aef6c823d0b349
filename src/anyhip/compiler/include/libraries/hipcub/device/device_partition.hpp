#pragma once

#include <cub/device/device_partition.cuh>
#include <hipcub/config.hpp>
