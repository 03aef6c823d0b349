#pragma once

#include <cub/block/block_histogram.cuh>
#include <hipcub/config.hpp>
