#pragma once

#include <cub/grid/grid_queue.cuh>
#include <hipcub/config.hpp>
