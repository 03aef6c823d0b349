/* How a tracer gets the dispatch tables. Include <hip/hip_api_trace.h>. */
#pragma once

typedef struct anyhipTables {
  HipDispatchTable* runtime;
  unsigned runtimeMajorVersion, runtimeStepVersion;
  HipCompilerDispatchTable* compiler;
  unsigned compilerMajorVersion, compilerStepVersion;
  struct CudaDispatchTable* cuda; /* <cuda_api_trace.h> defines it */
  unsigned cudaMajorVersion, cudaStepVersion;
} anyhipTables;

typedef void (*anyhipTracer)(const anyhipTables* tables, void* userData);

/* Calls `tracer` at once, starting nothing. It may replace any slot with a function that calls the
   old one. Register before other threads make calls; to see the registration of kernels too, do so
   in a constructor with a priority or in a preloaded library. */
#ifdef __cplusplus
extern "C"
#endif
    __attribute__((visibility("default"))) hipError_t anyhipRegisterTracer(anyhipTracer tracer, void* userData);
