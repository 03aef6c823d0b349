#pragma once

#include <cub/device/device_histogram.cuh>
#include <hipcub/config.hpp>
