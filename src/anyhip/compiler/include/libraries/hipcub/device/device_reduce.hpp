#pragma once

#include <cub/device/device_reduce.cuh>
#include <hipcub/config.hpp>
