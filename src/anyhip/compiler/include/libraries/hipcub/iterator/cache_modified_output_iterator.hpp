#pragma once

#include <cub/iterator/cache_modified_output_iterator.cuh>
#include <hipcub/config.hpp>
