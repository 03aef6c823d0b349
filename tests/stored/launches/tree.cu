#include <cstdio>

__device__ int trail;
__global__ void append(int digit) { trail = trail * 10 + digit; }

__global__ void tree(int depth) {
  append<<<1, 1, 0, cudaStreamTailLaunch>>>(depth + 1);
  for (int child = 0; depth && child < 2; ++child) tree<<<1, 1>>>(depth - 1);
}

int main() {
  int result = 0;
  tree<<<1, 1>>>(2);
  cudaMemcpyFromSymbol(&result, trail, sizeof result);
  std::printf("%d\n", result);
}
