#pragma once

#include <cub/block/block_run_length_decode.cuh>
#include <hipcub/config.hpp>
