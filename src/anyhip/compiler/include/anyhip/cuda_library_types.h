// The element types that CUDA's maths libraries take.
#pragma once

#ifdef __cplusplus
#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#else
typedef struct __attribute__((aligned(8))) {
  float x, y;
} cuComplex, cuFloatComplex;
typedef struct __attribute__((aligned(16))) {
  double x, y;
} cuDoubleComplex;
#endif
