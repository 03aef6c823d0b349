// Like many CUDA programs, this counts on nvcc to include the runtime's header.
#include <stdio.h>

#ifndef N
#define N 4
#endif

__global__ void twice(int* values) { values[threadIdx.x] = 2 * threadIdx.x; }

int main() {
    int *values, host[N];
    cudaMalloc(&values, sizeof host);
    twice<<<1, N>>>(values);
    cudaMemcpy(host, values, sizeof host, cudaMemcpyDeviceToHost);
    printf("%d\n", host[N - 1]);
    return cudaGetLastError();
}
