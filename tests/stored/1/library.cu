// A relocatable object in CUDA's dialect.
__device__ int triple(int x) { return 3 * x; }
__device__ int counter;
__global__ void count() { atomicAdd(&counter, 1); }

int count_threads() {
  cudaDeviceProp properties;
  int counted = 0;
  count<<<2, 3>>>();
  if (cudaGetDeviceProperties(&properties, 0) || cudaMemcpyFromSymbol(&counted, counter, sizeof counted)) return -1;
  return properties.major >= 7 && properties.warpSize == 32 ? counted : -2;
}
