// Older programs name a product's precision by a data type.
#pragma once

#define ANYHIP_BLAS_OVERLOADS(blas, BLAS, Type, TYPE)                                                          \
    inline blas##ComputeType_t anyhip_##blas##_precision(Type type) {                                          \
      return type == TYPE##_R_16F                           ? BLAS##_COMPUTE_16F                               \
             : type == TYPE##_R_32I                         ? BLAS##_COMPUTE_32I                               \
             : type == TYPE##_R_64F || type == TYPE##_C_64F ? BLAS##_COMPUTE_64F                               \
                                                            : BLAS##_COMPUTE_32F;                              \
    }                                                                                                          \
    inline blas##Status_t blas##GemmEx(blas##Handle_t handle, blas##Operation_t transa, blas##Operation_t transb, \
        int m, int n, int k, const void* alpha, const void* A, Type Atype, int lda, const void* B, Type Btype, \
        int ldb, const void* beta, void* C, Type Ctype, int ldc, Type compute, blas##GemmAlgo_t algo) {        \
      return blas##GemmEx(handle, transa, transb, m, n, k, alpha, A, Atype, lda, B, Btype, ldb, beta, C, Ctype, ldc, \
          anyhip_##blas##_precision(compute), algo);                                                           \
    }                                                                                                          \
    inline blas##Status_t blas##GemmBatchedEx(blas##Handle_t handle, blas##Operation_t transa,                 \
        blas##Operation_t transb, int m, int n, int k, const void* alpha, const void* const A[], Type Atype,   \
        int lda, const void* const B[], Type Btype, int ldb, const void* beta, void* const C[], Type Ctype,    \
        int ldc, int count, Type compute, blas##GemmAlgo_t algo) {                                             \
      return blas##GemmBatchedEx(handle, transa, transb, m, n, k, alpha, A, Atype, lda, B, Btype, ldb, beta, C, \
          Ctype, ldc, count, anyhip_##blas##_precision(compute), algo);                                        \
    }                                                                                                          \
    inline blas##Status_t blas##GemmStridedBatchedEx(blas##Handle_t handle, blas##Operation_t transa,          \
        blas##Operation_t transb, int m, int n, int k, const void* alpha, const void* A, Type Atype, int lda,  \
        long long strideA, const void* B, Type Btype, int ldb, long long strideB, const void* beta, void* C,   \
        Type Ctype, int ldc, long long strideC, int count, Type compute, blas##GemmAlgo_t algo) {              \
      return blas##GemmStridedBatchedEx(handle, transa, transb, m, n, k, alpha, A, Atype, lda, strideA, B, Btype, \
          ldb, strideB, beta, C, Ctype, ldc, strideC, count, anyhip_##blas##_precision(compute), algo);        \
    }
