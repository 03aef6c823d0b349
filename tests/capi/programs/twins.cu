// CUDA's runtime and driver names, with the per-thread default stream.
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include <cuda.h>
#include <cuda_runtime.h>

#include <atomic>
#include <cassert>
#include <cstring>
#include <type_traits>

static_assert(!std::is_same_v<CUresult, cudaError_t> && std::is_integral_v<CUdeviceptr>);

__global__ void twice(int* values) { values[threadIdx.x] *= 2; }

int main() {
    CUdevice device;
    CUcontext context;
    CUdeviceptr memory;
    int values[4] = {1, 2, 3, 4}, version;
    assert(cuInit(0) == CUDA_SUCCESS && cuDeviceGet(&device, 0) == CUDA_SUCCESS);
    assert(cuCtxCreate(&context, CU_CTX_SCHED_AUTO, device) == CUDA_SUCCESS);
    assert(cuMemAlloc(&memory, sizeof values) == CUDA_SUCCESS);
    assert(cuMemcpyHtoD(memory, values, sizeof values) == CUDA_SUCCESS);
    assert(cudaFuncSetCacheConfig(twice, cudaFuncCachePreferL1) == cudaSuccess);
    twice<<<1, 2>>>((int*)(memory + 2 * sizeof(int)));
    assert(cudaMemcpy(values, (void*)memory, sizeof values, cudaMemcpyDeviceToHost) == cudaSuccess);
    assert(values[1] == 2 && values[3] == 8);

    static std::atomic<bool> open;
    assert(cudaLaunchHostFunc(0, [](void*) { while (!open) {} }, nullptr) == cudaSuccess);
    assert(cudaStreamQuery(cudaStreamPerThread) == cudaErrorNotReady);
    assert(cuStreamQuery(0) == CUDA_ERROR_NOT_READY);
    open = true;

    assert(cudaRuntimeGetVersion(&version) == cudaSuccess && version == CUDART_VERSION);
    assert(!strcmp(cudaGetErrorName(cudaSetDevice(-1)), "cudaErrorInvalidDevice"));
}
