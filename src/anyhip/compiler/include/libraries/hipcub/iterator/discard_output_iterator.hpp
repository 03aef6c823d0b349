#pragma once

#include <cub/iterator/discard_output_iterator.cuh>
#include <hipcub/config.hpp>
