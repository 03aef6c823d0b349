#include <hip/hip_runtime.h>

__device__ int base = 40;

extern "C" __global__ void answer(int* out) { *out = base + 2; }

extern "C" hipError_t launch_answer(int* out) {
    answer<<<1, 1>>>(out);
    return hipGetLastError();
}
