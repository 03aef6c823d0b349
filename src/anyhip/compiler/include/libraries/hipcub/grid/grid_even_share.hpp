#pragma once

#include <cub/grid/grid_even_share.cuh>
#include <hipcub/config.hpp>
