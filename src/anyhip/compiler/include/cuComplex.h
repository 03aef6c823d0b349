// cuFloatComplex and cuDoubleComplex.
#pragma once
#define ANYHIP_CUDA_HEADER 1

#include <anyhip/complex.h>

ANYHIP_COMPLEX(cu)
