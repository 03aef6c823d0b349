/* Where CUDA's driver differs from HIP by more than a name. C++ also gets CUDA 13's forms. */
#pragma once

#define CUDAAPI
#define CUDA_CB
#define requestedHandleTypes requestedHandleType

typedef struct CUctxCreateParams {
  void* unused[3];
} CUctxCreateParams;
typedef uint32_t cuuint32_t;
typedef uint64_t cuuint64_t;
typedef size_t (*CUoccupancyB2DSize)(int blockSize);

static inline CUresult cuDriverGetVersion(int* version) {
  hipError_t status = hipDriverGetVersion(version);
  if (status == hipSuccess) *version = CUDA_VERSION;
  return (CUresult)status;
}

static inline CUresult cuOccupancyMaxPotentialBlockSize(int* gridSize, int* blockSize, CUfunction function,
                                                        CUoccupancyB2DSize sharedBytesFor, size_t sharedBytes,
                                                        int blockSizeLimit) {
  if (sharedBytesFor) return CUDA_ERROR_NOT_SUPPORTED;
  return (CUresult)hipModuleOccupancyMaxPotentialBlockSize(gridSize, blockSize, function, sharedBytes, blockSizeLimit);
}

static inline CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return (CUresult)hipMemcpy((void*)to, (const void*)from, size, hipMemcpyDefault);
}

static inline CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return (CUresult)hipMemcpyAsync((void*)to, (const void*)from, size, hipMemcpyDefault, stream);
}

#ifdef __cplusplus
extern "C++" inline CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams*, unsigned flags, CUdevice device) {
  return cuCtxCreate(context, flags, device);
}
#endif
