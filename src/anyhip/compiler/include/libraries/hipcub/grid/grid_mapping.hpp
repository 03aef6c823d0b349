#pragma once

#include <cub/grid/grid_mapping.cuh>
#include <hipcub/config.hpp>
