#include <hip/hip_runtime.h>

__device__ int offset = 100;
__device__ int times(int a, int b) { return a * b; }
