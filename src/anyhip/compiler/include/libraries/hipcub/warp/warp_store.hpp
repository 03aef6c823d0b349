#pragma once

#include <cub/warp/warp_store.cuh>
#include <hipcub/config.hpp>
