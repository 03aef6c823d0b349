// The element types that HIP's maths libraries take.
#pragma once

#include <hip/library_types.h>

#ifdef __cplusplus
#include <hip/hip_complex.h>
#ifdef HIPBLAS_USE_HIP_HALF
#include <hip/hip_fp16.h>
#endif
#else
typedef struct __attribute__((aligned(8))) {
  float x, y;
} hipComplex, hipFloatComplex;
typedef struct __attribute__((aligned(16))) {
  double x, y;
} hipDoubleComplex;
#endif

// hipBLAS' own names of the data types, from before ROCm 7.
typedef hipDataType hipblasDatatype_t;
#define HIPBLAS_R_16F HIP_R_16F
#define HIPBLAS_R_32F HIP_R_32F
#define HIPBLAS_R_64F HIP_R_64F
#define HIPBLAS_C_16F HIP_C_16F
#define HIPBLAS_C_32F HIP_C_32F
#define HIPBLAS_C_64F HIP_C_64F
#define HIPBLAS_R_8I HIP_R_8I
#define HIPBLAS_R_8U HIP_R_8U
#define HIPBLAS_R_32I HIP_R_32I
#define HIPBLAS_R_32U HIP_R_32U
#define HIPBLAS_R_16B HIP_R_16BF
