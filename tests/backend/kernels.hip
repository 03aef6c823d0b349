// Kernels for the tests of the seam. Every parameter is 8 bytes.
#include <hip/hip_runtime.h>

using u64 = unsigned long long;
#define KERNEL extern "C" __global__ void

__device__ u64 thread_number() {
  u64 block = (u64(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  u64 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  return block * blockDim.x * blockDim.y * blockDim.z + thread;
}

KERNEL nothing() {}
KERNEL count(unsigned* counts) { counts[thread_number()] += 1; }
KERNEL store(unsigned* word, u64 value) { *word = value; }
// The result depends on the order of the calls.
KERNEL mix(u64* word, u64 value) { *word = *word * 31 + value; }
KERNEL combine(u64* out, const u64* a, const u64* b, u64 value) {
  *out = *a * 31 + *b * 17 + value;
}

struct Large { u64 words[500]; };
KERNEL sum_large(u64* out, Large large) {
  for (int i = 0; i < 500; ++i) *out += large.words[i];
}

KERNEL spin(volatile unsigned* started, const volatile unsigned* gate) {
  *started = 1;
  while (!*gate) continue;
}

KERNEL delay(u64 nanoseconds) {
  u64 start = wall_clock64();
  while (wall_clock64() - start < nanoseconds) continue;
}

// Every block waits for all the others, with no help from the runtime.
KERNEL meet(unsigned* arrived) {
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < gridDim.x) continue;
}

// In each round every block takes its neighbour's value, plus one.
KERNEL rotate(volatile unsigned* values, u64 rounds) {
  for (u64 round = 0; round < rounds; ++round) {
    unsigned value = values[(blockIdx.x + 1) % gridDim.x];
    __anyhip_grid_sync();
    if (threadIdx.x == 0) values[blockIdx.x] = value + 1;
    __anyhip_grid_sync();
  }
}

KERNEL heap_allocate(unsigned** blocks, u64 bytes) {
  u64 i = thread_number();
  blocks[i] = static_cast<unsigned*>(malloc(bytes));
  if (blocks[i]) blocks[i][0] = blocks[i][bytes / 4 - 1] = i;
}
KERNEL heap_release(unsigned** blocks, u64 bytes, unsigned* intact) {
  u64 i = thread_number();
  intact[i] = blocks[i] && blocks[i][0] == i && blocks[i][bytes / 4 - 1] == i;
  free(blocks[i]);
}
KERNEL free_pointer(void* block) { free(block); }

KERNEL greet(u64 number) {
  printf("block %u of %llu says %s, %.2f\n", blockIdx.x, number, "hi", 1.5);
}
KERNEL print(const char* format, u64 a, u64 b, u64 c, int* result) {
  *result = printf(format, a, b, c);
}

KERNEL require(u64 value) { assert(value == 1); }
KERNEL give_up() { __anyhip_trap(); }
KERNEL divide(int* out, u64 by) { *out = *out / int(by); }
// The last block faults while the others wait for it.
KERNEL strand(unsigned* wild, const volatile unsigned* gate) {
  if (blockIdx.x == gridDim.x - 1) *wild = 1;
  while (!*gate) continue;
}
KERNEL strand_grid(unsigned* wild) {
  if (blockIdx.x == 0) *wild = 1;
  __anyhip_grid_sync();
}

__device__ __attribute__((noinline)) unsigned descend(volatile unsigned* above, u64 depth) {
  volatile unsigned local[64];
  local[depth % 64] = *above;
  return depth == 0 ? 0 : descend(&local[depth % 64], depth - 1) + local[depth % 64];
}

// The stack runs out in the heap's code, if anywhere.
__device__ __attribute__((noinline)) void descend_heap(void* volatile* above) {
  void* volatile block = malloc(8);
  free(*above);
  if (block) descend_heap(&block);
  *above = nullptr;
}
KERNEL recurse_heap(void** none) { descend_heap(none); }
KERNEL recurse(unsigned* out, u64 depth) { *out = descend(out, depth); }
