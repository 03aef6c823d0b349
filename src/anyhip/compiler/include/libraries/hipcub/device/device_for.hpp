#pragma once

#include <cub/device/device_for.cuh>
#include <hipcub/config.hpp>
