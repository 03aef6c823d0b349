#pragma once

#include <cub/thread/thread_scan.cuh>
#include <hipcub/config.hpp>
