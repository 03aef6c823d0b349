/* Declared with the rest of the API. */
#pragma once

#include <cuda.h>
