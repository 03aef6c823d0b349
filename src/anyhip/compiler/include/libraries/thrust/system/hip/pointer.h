#pragma once

#include <thrust/system/cuda/pointer.h>
