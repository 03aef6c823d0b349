#pragma once

#include <cub/device/device_scan.cuh>
#include <hipcub/config.hpp>
