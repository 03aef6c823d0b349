#include <hip/hip_runtime.h>

#include "scale.h"

#ifdef SEPARATE
extern __device__ int offset;
__device__ int times(int a, int b);
#else
#include "times.hip"
#endif

static __global__ void kernel(int* value) { *value = times(*value, FACTOR) + offset; }

int scale(int value) {
    int* cell;
    if (hipMalloc(&cell, sizeof value) != hipSuccess) return -1;
    (void)hipMemcpy(cell, &value, sizeof value, hipMemcpyHostToDevice);
    kernel<<<1, 1>>>(cell);
    (void)hipMemcpy(&value, cell, sizeof value, hipMemcpyDeviceToHost);
    return hipFree(cell) == hipSuccess ? value : -1;
}
