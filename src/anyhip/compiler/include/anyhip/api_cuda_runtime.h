/* Where CUDA 12's runtime differs from HIP's by more than a name. */
#pragma once

#define CUDARTAPI
#define CUDART_CB
#define cudaEventRecordDefault 0
#define cudaEventWaitDefault 0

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

static inline hipError_t cudaDriverGetVersion(int* version) {
    return cudaRuntimeGetVersion(version);
}

static inline hipError_t cudaEventRecordWithFlags(hipEvent_t event,
                                                  hipStream_t stream ANYHIP_DEFAULT(0),
                                                  unsigned flags ANYHIP_DEFAULT(0)) {
    return flags == cudaEventRecordDefault ? hipEventRecord(event, stream) : hipErrorNotSupported;
}

#ifdef __cplusplus
extern "C++" {

static inline hipError_t hipEventCreate(hipEvent_t* event, unsigned flags) {
    return hipEventCreateWithFlags(event, flags);
}

static inline hipError_t hipGraphInstantiate(hipGraphExec_t* exec, hipGraph_t graph,
                                             unsigned long long flags = 0) {
    return hipGraphInstantiateWithFlags(exec, graph, flags);
}

static inline hipError_t hipGraphExecUpdate(hipGraphExec_t exec, hipGraph_t graph,
                                            cudaGraphExecUpdateResultInfo* info) {
    if (!info) return hipGraphExecUpdate(exec, graph, 0, 0);
    info->errorFromNode = 0;
    return hipGraphExecUpdate(exec, graph, &info->errorNode, &info->result);
}

}
#else
#undef cudaMallocHost
#undef cudaGraphInstantiate
#define cudaMallocHost hipMallocHost
#define cudaGraphInstantiate hipGraphInstantiateWithFlags
#endif
