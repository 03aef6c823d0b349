#pragma once

#include <cub/thread/thread_operators.cuh>
#include <hipcub/config.hpp>
