#pragma once

#include <cub/block/block_shuffle.cuh>
#include <hipcub/config.hpp>
