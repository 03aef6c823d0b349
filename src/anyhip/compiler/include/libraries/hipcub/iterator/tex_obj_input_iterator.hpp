#pragma once

#include <cub/iterator/tex_obj_input_iterator.cuh>
#include <hipcub/config.hpp>
