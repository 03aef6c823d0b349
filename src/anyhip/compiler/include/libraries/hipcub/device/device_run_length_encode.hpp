#pragma once

#include <cub/device/device_run_length_encode.cuh>
#include <hipcub/config.hpp>
