/* Declared with the rest of the API. */
#pragma once

#include <cuda_runtime_api.h>
