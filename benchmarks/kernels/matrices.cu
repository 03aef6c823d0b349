// Products of square matrices in rows, whose size is a multiple of 64.
#include <mma.h>

using namespace nvcuda::wmma;

// The textbook kernel, in blocks of 16 by 16 threads.
extern "C" __global__ void tiled_floats(int n, const float* a, const float* b, float* c) {
  __shared__ float left[16][16], right[16][16];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    left[y][x] = a[row * n + start + x];
    right[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

// Each of 4 by 4 warps makes one tile, straight from global memory.
extern "C" __global__ void wmma_plain(int n, const half* a, const half* b, float* c) {
  int row = (blockIdx.y * 4 + threadIdx.y) * 16, column = (blockIdx.x * 4 + threadIdx.x / 32) * 16;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, row_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  for (int k = 0; k < n; k += 16) {
    load_matrix_sync(left, a + row * n + k, n);
    load_matrix_sync(right, b + k * n + column, n);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(c + row * n + column, sum, n, mem_row_major);
}

// Each of 2 by 2 warps makes 2 by 2 tiles, from shared memory.
extern "C" __global__ void wmma_shared(int n, const half* a, const half* b, float* c) {
  __shared__ __align__(32) half lefts[64][72], rights[64][72];
  int t = threadIdx.x, top = blockIdx.y * 64, first = blockIdx.x * 64, row = t / 64 * 32, column = t / 32 % 2 * 32;
  fragment<matrix_a, 16, 16, 16, half, row_major> left[2];
  fragment<matrix_b, 16, 16, 16, half, row_major> right[2];
  fragment<accumulator, 16, 16, 16, float> sums[4];
#pragma unroll
  for (auto& sum : sums) fill_fragment(sum, 0);
  for (int start = 0; start < n; start += 64) {
#pragma unroll
    for (int pass = 0; pass < 4; pass++) {
      int y = t / 8 + 16 * pass, x = t % 8 * 8;
      *(int4*)&lefts[y][x] = *(const int4*)&a[(top + y) * n + start + x];
      *(int4*)&rights[y][x] = *(const int4*)&b[(start + y) * n + first + x];
    }
    __syncthreads();
    for (int k = 0; k < 64; k += 16) {
#pragma unroll
      for (int i = 0; i < 2; i++) {
        load_matrix_sync(left[i], &lefts[row + 16 * i][k], 72);
        load_matrix_sync(right[i], &rights[k][column + 16 * i], 72);
      }
#pragma unroll
      for (int i = 0; i < 4; i++) mma_sync(sums[i], left[i / 2], right[i % 2], sums[i]);
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 4; i++)
    store_matrix_sync(c + (top + row + i / 2 * 16) * n + first + column + i % 2 * 16, sums[i], n, mem_row_major);
}
