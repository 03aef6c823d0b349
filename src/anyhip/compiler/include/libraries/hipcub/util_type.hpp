#pragma once

#include <cub/util_type.cuh>
#include <hipcub/config.hpp>
