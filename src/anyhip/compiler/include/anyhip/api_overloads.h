// The C++ forms in hip/hip_runtime_api.h that are more than a cast.
#pragma once

template <class T>
static inline hipError_t hipMallocAsync(T** pointer, size_t size, hipMemPool_t pool, hipStream_t stream) {
  return hipMallocFromPoolAsync(pointer, size, pool, stream);
}

template <class... Parameters, class... Arguments>
static inline hipError_t hipLaunchKernelEx(const hipLaunchConfig_t* config, void (*kernel)(Parameters...),
                                           Arguments&&... arguments) {
  const auto launch = [&](Parameters... converted) {
    void* pointers[] = {(void*)__builtin_addressof(converted)..., nullptr};
    return hipLaunchKernelExC(config, (const void*)kernel, pointers);
  };
  return launch(static_cast<Arguments&&>(arguments)...);
}

template <class Kernel>
static inline hipError_t hipOccupancyMaxPotentialBlockSizeWithFlags(int* gridSize, int* blockSize, Kernel kernel,
                                                                    size_t sharedBytes = 0, int blockSizeLimit = 0,
                                                                    unsigned = 0) {
  return hipOccupancyMaxPotentialBlockSize(gridSize, blockSize, (const void*)kernel, sharedBytes, blockSizeLimit);
}

// `sharedBytesFor` gives the dynamic shared memory that a block of some size needs.
template <class SharedBytesFor, class Kernel>
static inline hipError_t hipOccupancyMaxPotentialBlockSizeVariableSMemWithFlags(int* gridSize, int* blockSize,
                                                                                Kernel kernel,
                                                                                SharedBytesFor sharedBytesFor,
                                                                                int blockSizeLimit = 0,
                                                                                unsigned flags = 0) {
  const void* function = (const void*)kernel;
  if (!gridSize || !blockSize || !function) return hipErrorInvalidValue;
  int ordinal = 0;
  hipDeviceProp_t device;
  hipFuncAttributes attributes;
  hipError_t status = hipGetDevice(&ordinal);
  if (status == hipSuccess) status = hipGetDeviceProperties(&device, ordinal);
  if (status == hipSuccess) status = hipFuncGetAttributes(&attributes, function);
  if (status != hipSuccess) return status;

  int size = attributes.maxThreadsPerBlock, bestSize = 0, bestBlocks = 0;
  if (blockSizeLimit > 0 && blockSizeLimit < size) size = blockSizeLimit;
  for (; size > 0; size = (size - 1) / device.warpSize * device.warpSize) {
    int blocks = 0;
    status =
        hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, function, size, sharedBytesFor(size), flags);
    if (status != hipSuccess) return status;
    if (blocks * size > bestBlocks * bestSize) bestBlocks = blocks, bestSize = size;
  }
  *gridSize = bestBlocks * device.multiProcessorCount;
  *blockSize = bestSize;
  return hipSuccess;
}

template <class SharedBytesFor, class Kernel>
static inline hipError_t hipOccupancyMaxPotentialBlockSizeVariableSMem(int* gridSize, int* blockSize, Kernel kernel,
                                                                       SharedBytesFor sharedBytesFor,
                                                                       int blockSizeLimit = 0) {
  return hipOccupancyMaxPotentialBlockSizeVariableSMemWithFlags(gridSize, blockSize, kernel, sharedBytesFor,
                                                                blockSizeLimit);
}
