#pragma once

#include <cub/util_allocator.cuh>
#include <hipcub/config.hpp>
