/* Where CUDA's runtime differs from HIP's by more than a name. C++ also gets CUDA 13's forms. */
#pragma once

#define CUDARTAPI
#define CUDART_CB
#define cudaEventRecordDefault 0
#define cudaEventWaitDefault 0
#define cudaMemPool ihipMemPoolHandle_t

#define make_cudaPitchedPtr make_hipPitchedPtr
#define make_cudaPos make_hipPos
#define make_cudaExtent make_hipExtent
#define cudaOccupancyMaxPotentialBlockSizeWithFlags hipOccupancyMaxPotentialBlockSizeWithFlags
#define cudaOccupancyMaxPotentialBlockSizeVariableSMem hipOccupancyMaxPotentialBlockSizeVariableSMem
#define cudaOccupancyMaxPotentialBlockSizeVariableSMemWithFlags \
    hipOccupancyMaxPotentialBlockSizeVariableSMemWithFlags

enum cudaSharedCarveout {
  cudaSharedmemCarveoutDefault = -1,
  cudaSharedmemCarveoutMaxL1 = 0,
  cudaSharedmemCarveoutMaxShared = 100
};

typedef struct cudaGraphExecUpdateResultInfo {
  hipGraphExecUpdateResult result;
  hipGraphNode_t errorNode, errorFromNode;
} cudaGraphExecUpdateResultInfo;

static inline hipError_t cudaRuntimeGetVersion(int* version) {
  hipError_t status = hipRuntimeGetVersion(version);
  if (status == hipSuccess) *version = CUDART_VERSION;
  return status;
}

static inline hipError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

static inline hipError_t cudaEventRecordWithFlags(hipEvent_t event, hipStream_t stream ANYHIP_DEFAULT(0),
                                                  unsigned flags ANYHIP_DEFAULT(0)) {
  return flags == cudaEventRecordDefault ? hipEventRecord(event, stream) : hipErrorNotSupported;
}

#ifdef __cplusplus
extern "C++" {

static inline hipError_t hipEventCreate(hipEvent_t* event, unsigned flags) {
  return hipEventCreateWithFlags(event, flags);
}

static inline hipError_t hipGraphInstantiate(hipGraphExec_t* exec, hipGraph_t graph, unsigned long long flags = 0) {
  return hipGraphInstantiateWithFlags(exec, graph, flags);
}

static inline hipError_t hipGraphExecUpdate(hipGraphExec_t exec, hipGraph_t graph,
                                            cudaGraphExecUpdateResultInfo* info) {
  if (!info) return hipGraphExecUpdate(exec, graph, 0, 0);
  info->errorFromNode = 0;
  return hipGraphExecUpdate(exec, graph, &info->errorNode, &info->result);
}

static inline int anyhipOrdinal(hipMemLocation location) {
  if (location.type == hipMemLocationTypeDevice) return location.id;
  return location.type == cudaMemLocationTypeHost ? hipCpuDeviceId : hipInvalidDeviceId;
}

static inline hipError_t hipMemAdvise(const void* pointer, size_t size, hipMemoryAdvise advice,
                                      hipMemLocation location) {
  return hipMemAdvise(pointer, size, advice, anyhipOrdinal(location));
}

static inline hipError_t hipMemPrefetchAsync(const void* pointer, size_t size, hipMemLocation location, unsigned,
                                             hipStream_t stream = 0) {
  return hipMemPrefetchAsync(pointer, size, anyhipOrdinal(location), stream);
}

/* Edges carry no data, so only null is accepted for it. */
static inline hipError_t hipGraphAddDependencies(hipGraph_t graph, const hipGraphNode_t* from, const hipGraphNode_t* to,
                                                 decltype(nullptr), size_t count) {
  return hipGraphAddDependencies(graph, from, to, count);
}

static inline hipError_t hipGraphAddNode(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* after,
                                         decltype(nullptr), size_t count, hipGraphNodeParams* params) {
  return hipGraphAddNode(node, graph, after, count, params);
}
}
#else
#undef cudaMallocHost
#undef cudaGraphInstantiate
#define cudaMallocHost hipMallocHost
#define cudaGraphInstantiate hipGraphInstantiateWithFlags
#endif
