#pragma once

#include <cub/device/device_merge.cuh>
#include <hipcub/config.hpp>
