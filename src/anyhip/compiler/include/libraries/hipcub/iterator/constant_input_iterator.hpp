#pragma once

#include <cub/iterator/constant_input_iterator.cuh>
#include <hipcub/config.hpp>
