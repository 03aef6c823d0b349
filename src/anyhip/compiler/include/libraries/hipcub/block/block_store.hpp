#pragma once

#include <cub/block/block_store.cuh>
#include <hipcub/config.hpp>
