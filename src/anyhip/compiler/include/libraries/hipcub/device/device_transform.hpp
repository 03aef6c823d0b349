#pragma once

#include <cub/device/device_transform.cuh>
#include <hipcub/config.hpp>
