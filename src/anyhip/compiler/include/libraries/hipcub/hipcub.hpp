#pragma once

#include <cub/cub.cuh>
#include <hipcub/config.hpp>
