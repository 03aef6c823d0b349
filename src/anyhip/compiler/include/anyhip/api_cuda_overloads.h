// The C++ forms of CUDA's runtime calls that are more than a cast. Some are CUDA 13's.
#pragma once

#include <anyhip/channels.h>

template <class Texel>
cudaChannelFormatDesc cudaCreateChannelDesc() {
  return anyhip::channel_format<cudaChannelFormatDesc, Texel>();
}

inline cudaChannelFormatDesc cudaCreateChannelDescHalf() { return {16, 0, 0, 0, cudaChannelFormatKindFloat}; }
inline cudaChannelFormatDesc cudaCreateChannelDescHalf1() { return cudaCreateChannelDescHalf(); }
inline cudaChannelFormatDesc cudaCreateChannelDescHalf2() { return {16, 16, 0, 0, cudaChannelFormatKindFloat}; }
inline cudaChannelFormatDesc cudaCreateChannelDescHalf4() { return {16, 16, 16, 16, cudaChannelFormatKindFloat}; }

// Memory

template <class T>
static inline cudaError_t cudaMallocHost(T** pointer, size_t size, unsigned flags = 0) {
  return cudaHostAlloc((void**)pointer, size, flags);
}

static inline cudaError_t cudaMallocHost(void** pointer, size_t size, unsigned flags) {
  return cudaHostAlloc(pointer, size, flags);
}

template <class T>
static inline cudaError_t cudaMallocAsync(T** pointer, size_t size, cudaMemPool_t pool, cudaStream_t stream) {
  return cudaMallocFromPoolAsync((void**)pointer, size, pool, stream);
}

template <class T>
static inline cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, T* pointer, size_t size = 0,
                                                   unsigned flags = cudaMemAttachSingle) {
  return cudaStreamAttachMemAsync(stream, (void*)pointer, size, flags);
}

static inline cudaError_t cudaMemAdvise(const void* pointer, size_t size, cudaMemoryAdvise advice,
                                        cudaMemLocation location) {
  return cudaMemAdvise_v2(pointer, size, advice, location);
}

static inline cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t size, cudaMemLocation location,
                                               unsigned flags, cudaStream_t stream = 0) {
  return cudaMemPrefetchAsync_v2(pointer, size, location, flags, stream);
}

template <class T, class U>
static inline cudaError_t cudaMemcpyBatchAsync(T** targets, U** sources, size_t* sizes, size_t count,
                                               cudaMemcpyAttributes* attributes, size_t* firsts, size_t kinds,
                                               size_t* failed, cudaStream_t stream) {
  return cudaMemcpyBatchAsync((void**)targets, (void**)sources, sizes, count, attributes, firsts, kinds, failed,
                              stream);
}

template <class T, class U>
static inline cudaError_t cudaMemcpyBatchAsync(T** targets, U** sources, size_t* sizes, size_t count,
                                               cudaMemcpyAttributes attributes, size_t* failed, cudaStream_t stream) {
  size_t first = 0;
  return cudaMemcpyBatchAsync(targets, sources, sizes, count, &attributes, &first, 1, failed, stream);
}

// Launches

template <class... Parameters, class... Arguments>
static inline cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                                             Arguments&&... arguments) {
  const auto launch = [&](Parameters... converted) {
    void* pointers[] = {(void*)__builtin_addressof(converted)..., nullptr};
    return cudaLaunchKernelExC(config, (const void*)kernel, pointers);
  };
  return launch(static_cast<Arguments&&>(arguments)...);
}

template <class... Arguments>
static inline cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, cudaKernel_t kernel,
                                             Arguments&&... arguments) {
  void* pointers[] = {(void*)__builtin_addressof(arguments)..., nullptr};
  return cudaLaunchKernelExC(config, kernel, pointers);
}

// `sharedBytesFor` gives the dynamic shared memory that a block of some size needs.
template <class SharedBytesFor, class Kernel>
static inline cudaError_t cudaOccupancyMaxPotentialBlockSizeVariableSMemWithFlags(int* gridSize, int* blockSize,
                                                                                  Kernel kernel,
                                                                                  SharedBytesFor sharedBytesFor,
                                                                                  int blockSizeLimit = 0,
                                                                                  unsigned flags = 0) {
  const void* function = (const void*)kernel;
  if (!gridSize || !blockSize || !function) return cudaErrorInvalidValue;
  int device = 0, multiprocessors = 0, warp = 0;
  cudaFuncAttributes attributes;
  cudaError_t status = cudaGetDevice(&device);
  if (!status) status = cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
  if (!status) status = cudaDeviceGetAttribute(&warp, cudaDevAttrWarpSize, device);
  if (!status) status = cudaFuncGetAttributes(&attributes, function);
  if (status) return status;

  int size = attributes.maxThreadsPerBlock, bestSize = 0, bestBlocks = 0;
  if (blockSizeLimit > 0 && blockSizeLimit < size) size = blockSizeLimit;
  for (; size > 0; size = (size - 1) / warp * warp) {
    int blocks = 0;
    status =
        cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, function, size, sharedBytesFor(size), flags);
    if (status) return status;
    if (blocks * size > bestBlocks * bestSize) bestBlocks = blocks, bestSize = size;
  }
  *gridSize = bestBlocks * multiprocessors;
  *blockSize = bestSize;
  return cudaSuccess;
}

template <class SharedBytesFor, class Kernel>
static inline cudaError_t cudaOccupancyMaxPotentialBlockSizeVariableSMem(int* gridSize, int* blockSize, Kernel kernel,
                                                                         SharedBytesFor sharedBytesFor,
                                                                         int blockSizeLimit = 0) {
  return cudaOccupancyMaxPotentialBlockSizeVariableSMemWithFlags(gridSize, blockSize, kernel, sharedBytesFor,
                                                                 blockSizeLimit);
}

template <class Kernel>
static inline cudaError_t cudaOccupancyMaxPotentialBlockSizeWithFlags(int* gridSize, int* blockSize, Kernel kernel,
                                                                      size_t sharedBytes = 0, int blockSizeLimit = 0,
                                                                      unsigned flags = 0) {
  const auto same = [=](int) { return sharedBytes; };
  return cudaOccupancyMaxPotentialBlockSizeVariableSMemWithFlags(gridSize, blockSize, kernel, same, blockSizeLimit,
                                                                 flags);
}

template <class Kernel>
static inline cudaError_t cudaOccupancyMaxPotentialBlockSize(int* gridSize, int* blockSize, Kernel kernel,
                                                             size_t sharedBytes = 0, int blockSizeLimit = 0) {
  return cudaOccupancyMaxPotentialBlockSizeWithFlags(gridSize, blockSize, kernel, sharedBytes, blockSizeLimit);
}

// Events and graphs

static inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags) {
  return cudaEventCreateWithFlags(event, flags);
}

static inline cudaError_t cudaGraphInstantiate(cudaGraphExec_t* exec, cudaGraph_t graph, cudaGraphNode_t*, char*,
                                               size_t) {
  return cudaGraphInstantiate(exec, graph, 0);
}

static inline cudaError_t cudaGraphExecUpdate(cudaGraphExec_t exec, cudaGraph_t graph, cudaGraphNode_t* node,
                                              cudaGraphExecUpdateResult* result) {
  cudaGraphExecUpdateResultInfo info = {cudaGraphExecUpdateError, nullptr, nullptr};
  const cudaError_t status = cudaGraphExecUpdate(exec, graph, &info);
  if (node) *node = info.errorNode;
  if (result) *result = info.result;
  return status;
}

template <class T>
static inline cudaError_t cudaUserObjectCreate(cudaUserObject_t* object, T* owned, unsigned references,
                                               unsigned flags) {
  return cudaUserObjectCreate(object, owned, [](void* pointer) { delete (T*)pointer; }, references, flags);
}

static inline cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                                   const cudaGraphNode_t* to, const cudaGraphEdgeData* edges,
                                                   size_t count) {
  return cudaGraphAddDependencies_v2(graph, from, to, edges, count);
}

static inline cudaError_t cudaGraphAddNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                           const cudaGraphEdgeData* edges, size_t count, cudaGraphNodeParams* params) {
  return cudaGraphAddNode_v2(node, graph, after, edges, count, params);
}

static inline cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                                   unsigned long long* id, cudaGraph_t* graph,
                                                   const cudaGraphNode_t** after, const cudaGraphEdgeData** edges,
                                                   size_t* count) {
  return cudaStreamGetCaptureInfo_v3(stream, status, id, graph, after, edges, count);
}

static inline cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* after,
                                                              const cudaGraphEdgeData* edges, size_t count,
                                                              unsigned flags) {
  return cudaStreamUpdateCaptureDependencies_v2(stream, after, edges, count, flags);
}
