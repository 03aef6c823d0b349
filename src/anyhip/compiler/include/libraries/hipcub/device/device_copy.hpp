#pragma once

#include <cub/device/device_copy.cuh>
#include <hipcub/config.hpp>
