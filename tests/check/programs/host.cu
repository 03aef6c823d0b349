// Host code with a mistake in each case, which `wrong` switches on. Its comment gives the kind.
//   host wrong|right [churn]
#include <cuda_runtime.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <future>
#include <thread>
#include <vector>

static std::vector<void (*)(bool, int*)> cases;

#define CASE(name)                                          \
  void name(bool, int*);                                    \
  static int name##_is_listed = (cases.push_back(name), 0); \
  __attribute__((noinline, disable_tail_calls)) void name(bool wrong, int* data)
#define REQUIRE(condition) (condition) ? 0 : printf("line %d failed\n", __LINE__)

__global__ void step(int* data) { data[threadIdx.x] += 1; }
__global__ void add(int* data, const int* amount) { data[threadIdx.x] += *amount; }
__global__ void raise_to(int* data) { atomicMax_system(data, threadIdx.x); }

// host-access
CASE(reads_device_memory) {
  step<<<1, 64>>>(data);
  int value;
  wrong ? void(value = *(volatile int*)data) : void(cudaMemcpy(&value, data, 4, cudaMemcpyDefault));
}

// host-access
CASE(writes_device_memory_to_a_file) {
  int file = open("/dev/null", O_WRONLY), own[64] = {};
  REQUIRE(write(file, wrong ? data : own, 256) == 256);
  close(file);
}

// pageable-access
CASE(passes_its_stack) {
  int amount = 1;
  add<<<1, 64>>>(data, wrong ? &amount : data + 64);
  cudaDeviceSynchronize();
}

// uninitialized
CASE(reuses_a_pools_block) {
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  std::promise<void> gate;
  cudaLaunchHostFunc(stream, [](void* gate) { ((std::promise<void>*)gate)->get_future().wait(); }, &gate);
  for (int turn = 0; turn < 3; ++turn) {
    int* block;
    cudaMallocAsync(&block, 256, stream);
    if (!wrong || turn < 2) cudaMemcpyAsync(block, data, 256, cudaMemcpyDefault, stream);
    step<<<1, 64, 0, stream>>>(block);
    cudaFreeAsync(block, stream);
  }
  gate.set_value();
  cudaStreamSynchronize(stream);
}

// uninitialized
CASE(copies_a_half_filled_buffer) {
  int *half, *copy, host[128];
  cudaMalloc(&half, 512), cudaMalloc(&copy, 512);
  cudaMemset(half, 0, 256);
  cudaMemcpy(copy, half, 512, cudaMemcpyDefault);
  cudaMemcpy(host, copy, 512, cudaMemcpyDefault);
  step<<<1, 64 + wrong>>>(copy);
  cudaFree(half), cudaFree(copy);
}

// race
CASE(reads_a_file_beside_a_kernel) {
  int* pinned;
  cudaMallocHost(&pinned, 1 << 16);
  memset(pinned, 0, 1 << 16);
  step<<<1, 64>>>(pinned);
  FILE* file = fopen("/dev/zero", "rb");
  REQUIRE(fread(pinned + 64 - wrong, 4, 8192, file) == 8192);
  REQUIRE(std::ifstream("/dev/zero").read((char*)(pinned + 64), 1 << 15).good());
  REQUIRE(std::ofstream("/dev/null").write((char*)(pinned + 64), 1 << 15).good());
  fclose(file);
  cudaDeviceSynchronize(), cudaFreeHost(pinned);
}

// race
CASE(hands_data_to_a_worker) {
  static std::promise<void> started, finished, queued;
  int* pinned;
  cudaMallocHost(&pinned, 256);
  std::thread worker([=] {
    started.get_future().wait(), queued.get_future().wait();
    pinned[0] *= 10;
    finished.set_value();
  });
  cudaMemcpyAsync(pinned, data, 256, cudaMemcpyDefault);
  cudaLaunchHostFunc(0, [](void*) { started.set_value(), finished.get_future().wait(); }, nullptr);
  cudaMemcpyAsync(data, pinned, 256, cudaMemcpyDefault);
  if (wrong) *(volatile int*)(pinned + 1) = 1;
  queued.set_value();
  cudaDeviceSynchronize();
  worker.join();
  cudaFreeHost(pinned);
}

// race
CASE(swaps_beside_a_kernels_atomics) {
  int* managed;
  cudaMallocManaged(&managed, 4);
  *managed = 0;
  raise_to<<<1, 64>>>(managed);
  int expected;
  do expected = *(volatile int*)managed;
  while (!__sync_bool_compare_and_swap(managed, expected, std::max(expected, 40)));
  if (wrong) *(volatile int*)managed = 50;
  cudaDeviceSynchronize(), cudaFree(managed);
}

// host-access
CASE(allocates_into_device_memory) {
  int **rows, *row;
  cudaMalloc(&rows, sizeof row);
  cudaMalloc(wrong ? rows : &row, 4);
}

// uninitialized
CASE(uses_fresh_graph_memory) {
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  int* block;
  cudaStream_t stream = cudaStreamPerThread;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaMallocAsync(&block, 256, stream);
  if (!wrong) cudaMemsetAsync(block, 0, 256, stream);
  step<<<1, 64, 0, stream>>>(block);
  cudaFreeAsync(block, stream);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&exec, graph);
  cudaGraphLaunch(exec, stream), cudaGraphLaunch(exec, stream);
  cudaStreamSynchronize(stream);
}

// unread-launch-error
CASE(launches_too_many_threads) {
  step<<<1, 2048>>>(data);
  REQUIRE(cudaPeekAtLastError() != cudaSuccess);
  void* arguments[] = {&data};
  REQUIRE(cudaLaunchKernel((void*)step, 1, 2048, arguments, 0, 0) != cudaSuccess);
  if (wrong) step<<<0, 64>>>(data);
}

// Under `ulimit -v` of 8 GiB. Together the blocks have more addresses than that.
void churn() {
  void* block;
  for (int turn = 0; turn < 24; ++turn) {
    REQUIRE(cudaMallocHost(&block, 512 << 20) == cudaSuccess && cudaFreeHost(block) == cudaSuccess);
    REQUIRE(cudaMalloc(&block, (256 + 8 * turn) << 20) == cudaSuccess && cudaFree(block) == cudaSuccess);
  }
  for (size_t size : {6ul << 30, 1ul << 46}) {
    REQUIRE(cudaMallocHost(&block, size) == cudaErrorMemoryAllocation);
    REQUIRE(cudaMalloc(&block, size) == cudaErrorMemoryAllocation);
  }
  cudaGetLastError();
}

int main(int count, char** argv) {
  if (count > 2) churn();
  int *data, is_claimed;
  cudaDeviceGetAttribute(&is_claimed, cudaDevAttrPageableMemoryAccess, 0);
  REQUIRE(!is_claimed);
  cudaMalloc(&data, 4096);
  cudaMemset(data, 0, 4096);
  for (auto each : cases) each(!strcmp(argv[1], "wrong"), data);
  cudaFree(data);
  puts("done");
}
