/* Part of cuda_runtime.h, under a name that programs include. */
#pragma once

#include <cuda_runtime.h>
