// Reverses an array through shared memory, with a bug. `anyhip check` finds it on every run.
#include <cstdio>

__global__ void reverse(int* values) {
  __shared__ int tile[64];
  tile[threadIdx.x] = values[threadIdx.x];
  values[threadIdx.x] = tile[63 - threadIdx.x];
}

int main() {
  int* values;
  cudaMallocManaged(&values, 64 * sizeof(int));
  for (int index = 0; index < 64; ++index) values[index] = index;
  reverse<<<1, 64>>>(values);
  cudaDeviceSynchronize();
  std::printf("the last value is %d\n", values[63]);
  cudaFree(values);
}
