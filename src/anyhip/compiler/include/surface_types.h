/* CUDA's header of types has all of this one. */
#pragma once

#include <driver_types.h>
