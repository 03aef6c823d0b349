#pragma once

#include <cub/util_ptx.cuh>
#include <hipcub/config.hpp>
