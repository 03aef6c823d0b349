#pragma once

#include <cub/thread/thread_search.cuh>
#include <hipcub/config.hpp>
