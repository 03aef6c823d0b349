// libcu++'s barrier and pipeline. Exits with 1 if a sum is wrong.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>

#include <cuda/barrier>
#include <cuda/pipeline>

namespace cg = cooperative_groups;
constexpr int width = 128, rows = 9, blocks = 3;

// In each kernel, thread t sums column width - 1 - t.
__global__ void with_barrier(const int* in, int* out) {
  __shared__ alignas(16) int row[width];
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  auto block = cg::this_thread_block();
  if (block.thread_rank() == 0) init(&barrier, block.size());
  block.sync();
  int sum = 0;
  for (int r = 0; r < rows; ++r) {
    cuda::memcpy_async(block, row, in + r * width, cuda::aligned_size_t<16>(sizeof row), barrier);
    barrier.arrive_and_wait();
    sum += row[width - 1 - threadIdx.x];
    barrier.wait(barrier.arrive());
  }
  atomicAdd(out + threadIdx.x, sum);
}

__global__ void with_own_pipeline(const int* in, int* out) {
  __shared__ int ring[2][width];
  auto pipeline = cuda::make_pipeline();
  int t = threadIdx.x, sum = 0;
  for (int r = 0, fetched = 0; r < rows; ++r) {
    for (; fetched < rows && fetched < r + 2; ++fetched) {
      pipeline.producer_acquire();
      cuda::memcpy_async(&ring[fetched % 2][t], in + fetched * width + t, sizeof(int), pipeline);
      pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    __syncthreads();
    sum += ring[r % 2][width - 1 - t];
    __syncthreads();
    pipeline.consumer_release();
  }
  atomicAdd(out + t, sum);
}

// Twice as many threads: the odd ones produce and the even ones consume, or each warp does one or the other.
template <int Run>
__global__ void with_roles(const int* in, int* out) {
  __shared__ int ring[2][width];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  bool produces = threadIdx.x / Run % 2;
  auto role = produces ? cuda::pipeline_role::producer : cuda::pipeline_role::consumer;
  auto pipeline = cuda::make_pipeline(cg::this_thread_block(), &state, role);
  int t = threadIdx.x / (2 * Run) * Run + threadIdx.x % Run, sum = 0;
  for (int r = 0; r < rows; ++r) {
    if (produces) {
      pipeline.producer_acquire();
      cuda::memcpy_async(&ring[r % 2][t], in + r * width + t, sizeof(int), pipeline);
      pipeline.producer_commit();
    } else {
      pipeline.consumer_wait();
      sum += ring[r % 2][width - 1 - t];
      pipeline.consumer_release();
    }
  }
  atomicAdd(out + t, sum);
}

int main() {
  int *in, *out, wrong = 0;
  cudaMallocManaged(&in, rows * width * sizeof(int));
  cudaMallocManaged(&out, width * sizeof(int));
  for (int i = 0; i < rows * width; ++i) in[i] = i * i % 101;
  for (auto kernel : {with_barrier, with_own_pipeline, with_roles<1>, with_roles<32>}) {
    cudaMemset(out, 0, width * sizeof(int));
    kernel<<<blocks, kernel == with_barrier || kernel == with_own_pipeline ? width : 2 * width>>>(in, out);
    wrong += cudaDeviceSynchronize() != cudaSuccess;
    for (int t = 0; t < width; ++t) {
      int sum = 0;
      for (int r = 0; r < rows; ++r) sum += in[r * width + width - 1 - t];
      wrong += out[t] != blocks * sum;
    }
  }
  return wrong != 0;
}
