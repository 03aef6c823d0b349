#pragma once

#include <cub/thread/thread_load.cuh>
#include <hipcub/config.hpp>
