#pragma once

#include <cub/block/block_raking_layout.cuh>
#include <hipcub/config.hpp>
