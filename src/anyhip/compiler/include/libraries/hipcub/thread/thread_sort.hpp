#pragma once

#include <cub/thread/thread_sort.cuh>
#include <hipcub/config.hpp>
