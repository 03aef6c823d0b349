#pragma once

#include <cub/device/device_select.cuh>
#include <hipcub/config.hpp>
