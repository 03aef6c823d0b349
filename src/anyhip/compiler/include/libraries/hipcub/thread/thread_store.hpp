#pragma once

#include <cub/thread/thread_store.cuh>
#include <hipcub/config.hpp>
