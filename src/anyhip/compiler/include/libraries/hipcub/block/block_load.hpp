#pragma once

#include <cub/block/block_load.cuh>
#include <hipcub/config.hpp>
