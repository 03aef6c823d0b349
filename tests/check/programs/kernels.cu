// Kernels with a mistake each, which `wrong` switches on. Without it they are correct.
//   kernels wrong|right
// Each kernel's comment gives the kind of finding, and words of its remedy or its report.
#include <cooperative_groups.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <cstring>
#include <vector>

#pragma clang diagnostic ignored "-Wgpu-maybe-wrong-side"

namespace cg = cooperative_groups;

using Kernel = void (*)(bool, int*, int*);
static std::vector<std::pair<const char*, Kernel>> kernels;

#define KERNEL(name)                                                       \
  __global__ void name(bool, int*, int*);                                  \
  static int name##_is_listed = (kernels.push_back({#name, name}), 0); \
  __global__ void name(bool wrong, int* data, int* fresh)
// Here the compiler knows `wrong`, and so may take the mistake for impossible.
#define CONSTANT_KERNEL(name)                                                  \
  template <bool wrong>                                                        \
  __device__ void name##_body(int*);                                           \
  KERNEL(name) { wrong ? name##_body<true>(data) : name##_body<false>(data); } \
  template <bool wrong>                                                        \
  __device__ void name##_body(int* data)
#define T threadIdx.x

// Races

// thread-race: a __syncthreads() is missing between lines
KERNEL(missing_barrier) {
  __shared__ int tile[64];
  tile[T] = data[T];
  if (!wrong) __syncthreads();
  data[T] = tile[63 - T];
}

// thread-race: of the loop's next turn
KERNEL(missing_second_barrier) {
  __shared__ int tile[64];
  int sum = 0;
  for (int turn = 0; turn < data[900] + 3; ++turn) {
    tile[T] = turn + T;
    __syncthreads();
    sum += tile[63 - T];
    if (!wrong) __syncthreads();
  }
  data[T] = sum;
}

// thread-race: a __syncwarp() is missing
KERNEL(missing_syncwarp) {
  __shared__ int tile[64];
  tile[T] = T;
  if (!wrong) __syncwarp();
  data[T] = tile[T ^ 1];
}

// thread-race: a __syncwarp() is missing
KERNEL(tile_too_narrow) {
  __shared__ int tile[64];
  tile[T] = T;
  cg::tiled_partition<16>(cg::this_thread_block()).sync();
  data[T] = tile[T ^ (wrong ? 16 : 8)];
}

// thread-race: use an atomic operation
KERNEL(counter) { wrong ? void(++data[0]) : void(atomicAdd(data, 1)); }

// thread-race
KERNEL(two_blocks_swap_loop) {
  int old = data[0], assumed;
  do {
    assumed = old;
    old = atomicCAS(data, assumed, 3 * assumed + T);
  } while (old != assumed);
  if (wrong && T == 5) data[0] = 1;
}

// thread-race: several threads write
KERNEL(bytes_of_a_word) { reinterpret_cast<char*>(data)[wrong ? T / 2 : T] = T; }

// thread-race: nothing orders these two blocks
KERNEL(two_blocks_in_place) {
  int i = blockIdx.x * 64 + T, value = data[i + 1];
  data[wrong ? i : i + 512] = value + 1;
}

// thread-race: widen its scope
KERNEL(two_blocks_narrow_scope) { atomicAdd_block(data + (wrong ? 0 : blockIdx.x), 1); }

// thread-race: nothing orders these two blocks
KERNEL(two_blocks_last_one_sums) {
  __shared__ bool is_last;
  if (T == 0) {
    data[1 + blockIdx.x] = blockIdx.x;
    wrong ? __threadfence_block() : __threadfence();
    is_last = atomicAdd(data, 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last && T < gridDim.x) data[100 + T] = data[1 + T];
  if (is_last && T == 0) data[0] = 0;
}

// thread-race: a __syncthreads() is missing
KERNEL(count_read_too_early) {
  __shared__ int count;
  if (T == 0) count = 0;
  __syncthreads();
  data[atomicAdd(&count, 1)] = 1;
  if (!wrong) __syncthreads();
  data[64 + T] = count;
}

// thread-race
KERNEL(two_blocks_lock) {
  if (T % 16) return;
  for (bool done = false; !done;) {
    if (atomicCAS(data, 0, 1) == 0) {
      __threadfence();
      data[1] += T;
      if (!wrong) __threadfence();
      atomicExch(data, 0);
      done = true;
    }
  }
}

// thread-race: nothing orders these two blocks
KERNEL(two_blocks_look_back) {
  __shared__ int ticket;
  volatile int* ready = data + 8;
  if (T == 0) ticket = atomicAdd(data, 1);
  __syncthreads();
  int* own = data + 64 + 64 * ticket;
  if (ticket && T == 0) {
    while (!ready[ticket - 1]) {
    }
    __threadfence();
  }
  __syncthreads();
  own[T] = ticket ? own[-1] + 1 : 0;
  if (!wrong) __threadfence();
  __syncthreads();
  if (T == 0) ready[ticket] = 1;
}

// thread-race: nothing orders these two blocks
KERNEL(two_blocks_cooperative) {
  int i = blockIdx.x * 64 + T;
  data[i] = i;
  if (!wrong) cg::this_grid().sync();
  data[128 + i] = data[127 - i];
}

// thread-race
KERNEL(volatile_reset_beside_additions) {
  if (T == 0) *(volatile int*)data = 0;
  if (!wrong) __syncthreads();
  atomicAdd(data, 1);
}

// thread-race
KERNEL(two_blocks_flag_is_taken_back) {
  if (T) return;
  volatile int* flag = data;
  if (blockIdx.x == 0) {
    *flag = 1;
    return;
  }
  while (!wrong && !*flag) {
  }
  atomicExch(data, 0);
}

__device__ void start_copy(int* to, const int* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(unsigned(__cvta_generic_to_shared(to))), "l"(from));
  asm volatile("cp.async.commit_group;");
}

// thread-race: the asynchronous copy of line
KERNEL(reads_a_copy_of_the_next_stage) {
  __shared__ int stages[2][64];
  start_copy(&stages[0][T], data + T), start_copy(&stages[1][T], data + 64 + T);
  asm volatile("cp.async.wait_group 1;" ::: "memory");
  data[128 + T] = stages[wrong][T];
}

// thread-race: the asynchronous copy of line
KERNEL(waits_for_a_copy_after_the_barrier) {
  __shared__ int tile[64];
  start_copy(tile + T, data + T);
  __syncthreads();
  asm volatile("cp.async.wait_all;" ::: "memory");
  if (!wrong) __syncthreads();
  data[128 + T] = tile[63 - T];
}

// same-value-write
KERNEL(two_blocks_same_value) {
  if (wrong || T + blockIdx.x == 0) data[0] = 7;
}

// warp-lockstep
KERNEL(volatile_reduction) {
  __shared__ int sums[64];
  volatile int* v = sums;
  v[T] = T;
  __syncthreads();
  for (int step = 16; T < 32 && step; step /= 2) {
    int sum = v[T] + v[T + step];
    if (!wrong) __syncwarp();
    v[T] = sum;
    if (!wrong) __syncwarp();
  }
  if (T == 0) data[0] = v[0];
}

// thread-race
KERNEL(read_under_a_condition) {
  __shared__ int word;
  if (T == 0) word = data[500];
  data[T] = T == (wrong ? 40 : 0) ? word : 5;
}

// Unwritten memory

// uninitialized: with a memset
KERNEL(adds_to_fresh) { (wrong ? fresh : data)[T] += 1; }

// uninitialized: with a memset
KERNEL(atomic_on_fresh) { atomicAdd(wrong ? fresh : data, 1); }

// uninitialized: with a memset
KERNEL(copies_and_then_tests) {
  __shared__ int tile[64];
  tile[T] = fresh[T];
  __syncthreads();
  fresh[64 + T] = tile[63 - T];
  __syncthreads();
  if (wrong && fresh[127 - T] > 0) data[T] = 1;
}

struct Padded {
  char tag;
  int value;
};

// uninitialized
KERNEL(padding) {
  auto* items = reinterpret_cast<Padded*>(fresh);
  items[T].value = T;
  if (!wrong) items[T].tag = 1;
  __syncthreads();
  Padded copy = items[63 - T];
  items[64 + T] = copy;
  data[T] = copy.tag + copy.value;
}

struct Candidate {
  int value, index;
  __device__ Candidate() : index(-1) {}
};

// uninitialized
KERNEL(empty_candidates) {
  __shared__ long long words[64];
  Candidate own;
  own.value = fresh[T];
  if (T % 2) own.index = T, own.value = wrong ? own.value : 1;
  memcpy(&words[T], &own, 8);
  __syncthreads();
  const long long other = words[63 - T];  // As LLVM writes a struct's copy, and tests of its fields.
  if ((unsigned long long)other < 0xFFFFFFFF00000000 && (int)other > 0) data[T] = 1;
  if (other >= 0) data[T] += other >> 32;
}

// uninitialized: shared memory starts with any contents
KERNEL(shared_bins) {
  __shared__ int bins[64];
  if (!wrong) bins[T] = 0;
  bins[T] += T;
  __syncthreads();
  data[T] = bins[63 - T];
}

// uninitialized: shared memory starts with any contents
KERNEL(drops_what_it_computed) {
  __shared__ int tile[64];
  if (T < 40) tile[T] = T;
  __syncthreads();
  int value = 3 * tile[63 - T];
  data[T] = wrong || T >= 24 ? value : 0;
}

// uninitialized: on every path
KERNEL(local_array) {
  int values[16];
  for (int n = 0; n < data[900] + (wrong ? 8 : 16); ++n) values[n] = n;
  data[T] = 2 * values[T % 16];
}

// uninitialized: on every path
KERNEL(local_sum) {
  float sum;
  if (!wrong) sum = data[901];
  for (int n = 0; n < data[900] + 4; ++n) sum += data[512 + n];
  data[T] = sum;
}

// uninitialized: heap memory starts with any contents
KERNEL(heap_block) {
  int* block = static_cast<int*>(malloc(32));
  block[wrong ? 0 : data[900] + 1] = 1;
  data[T] = block[data[901] + 1] * 2;
  free(block);
}

// Bounds

// array-out-of-bounds: `tile`, 256 bytes of shared memory
KERNEL(shared_overrun) {
  __shared__ int tile[64];
  tile[T + wrong] = T;
  data[T] = T ? 0 : tile[data[900] + wrong];
}

// array-out-of-bounds: the launch asks for
KERNEL(dynamic_overrun) {
  extern __shared__ int dynamic[];
  dynamic[wrong ? 1000 * T : T] = T;
}

// array-out-of-bounds: 32 bytes of local memory
KERNEL(local_overrun) {
  int values[8] = {};
  values[T % (wrong ? 9 : 8)] = T;
  data[T] = values[data[900]];
}

// array-out-of-bounds: 20 bytes of heap memory
KERNEL(heap_overrun) {
  volatile int* block = static_cast<int*>(malloc(20));
  block[4 + wrong] = 1;
  free(const_cast<int*>(block));
}

// use-after-free: after its last use
KERNEL(heap_after_free) {
  if (T) return;
  volatile int* block = static_cast<int*>(malloc(20));
  free(const_cast<int*>(block));
  if (wrong) block[0] = 1;
}

// out-of-bounds: thread 63 of block 0
KERNEL(global_overrun) { data[1024 - 64 + T + wrong] = 0; }

// misaligned: a multiple of 16
KERNEL(vector_access) { reinterpret_cast<int4*>(data + (wrong ? 2 : 4))[T] = make_int4(1, 2, 3, T); }

__constant__ int table[64];

// constant-write
KERNEL(writes_a_constant) {
  if (wrong) const_cast<volatile int*>(table)[T] = 1;
}

// Mistakes that the optimiser would remove

// thread-race: `word`
CONSTANT_KERNEL(reads_back_its_own_store) {
  __shared__ int word;
  if (wrong || T == 0) word = T;
  if (!wrong) __syncthreads();
  data[T] = word;
}

// uninitialized: `sum`, a variable in local memory
CONSTANT_KERNEL(unset_sum) {
  int sum;
  if (!wrong) sum = 0;
  for (int n = 0; n < 4; ++n) sum += data[T + n];
  data[128 + T] = fmaxf(sum, 0);
}

// uninitialized: `point`
CONSTANT_KERNEL(unset_field) {
  int3 point;
  point.x = T;
  if (!wrong || T % 2) point.y = 5;
  reinterpret_cast<int3*>(data + 64)[T] = point;
  data[T] = point.x + point.y;
}

// uninitialized: `values`
CONSTANT_KERNEL(array_of_the_last_turn) {
  for (int turn = 0; turn < 2; ++turn) {
    alignas(16) int values[4];
    if (!wrong || !turn) *reinterpret_cast<int4*>(values) = reinterpret_cast<int4*>(data)[T];
    for (int& value : values) value *= 2;
    reinterpret_cast<int4*>(data)[T] = *reinterpret_cast<int4*>(values);
  }
}

// uninitialized: shared memory starts with any contents
CONSTANT_KERNEL(shared_never_written) {
  __shared__ int tile[64];
  if (!wrong) tile[T] = 1;
  data[T] = tile[T] + 1;
}

// array-out-of-bounds: bytes 16 to 19 of `values`, 16 bytes of local memory
CONSTANT_KERNEL(one_turn_too_many) {
  int values[4];
  for (int n = 0; n < 4 + wrong; ++n) values[n] = data[T + n];
  data[128 + T] = values[0] + values[3];
}

// array-out-of-bounds: 32 bytes of local memory
CONSTANT_KERNEL(swapped_buffers) {
  int one[8] = {}, other[8], *from = one, *to = other;
  for (int turn = 0; turn < data[900] + 3; ++turn) {
    for (int n = 0; n < 8; ++n) to[n] = from[wrong ? n + 1 : (n + 1) % 8] + T;
    int* old = from;
    from = to, to = old;
  }
  data[T] = from[T % 8];
}

__device__ const int primes[] = {2, 3, 5, 7};

// array-out-of-bounds: 16 bytes of constant memory
CONSTANT_KERNEL(past_a_table) { data[T] = primes[T % (4 + wrong)]; }

// constant-write
CONSTANT_KERNEL(pointer_to_a_constant) {
  int* target = wrong ? table : data;
  target[T] = 1;
}

// Barriers and masks

// divergent-barrier: out of the condition
KERNEL(barrier_in_a_branch) {
  if (T < 16 || !wrong) {
    data[64 + T] = 1;
    __syncthreads();
  }
  data[T] = 1;
}

// divergent-barrier: out of the condition or the loop
KERNEL(barrier_in_a_loop) {
  for (int i = T; i < data[900] + (wrong ? 100 : 128); i += 64) {
    data[i] = 1;
    __syncthreads();
  }
}

// divergent-barrier
KERNEL(returns_before_a_barrier) {
  if (T >= 40) {
    data[T] = 0;
    if (!wrong) return;
  } else {
    data[T] = 1;
    __syncthreads();
  }
  data[64 + T] = 1;
}

// warp-mask: does not name this one
KERNEL(lane_outside_its_mask) {
  if (T < 16 + wrong) __syncwarp(0xffff);
}

// warp-mask: does not make the call
KERNEL(mask_names_idle_lanes) {
  int value = T;
  if (T < 16) value = __shfl_xor_sync(wrong ? ~0u : 0xffff, value, 1);
  __syncthreads();
  data[T] = value;
}

// warp-mask: took no part
KERNEL(shuffle_from_a_returned_lane) {
  if (T >= 20) return;
  int value = __shfl_down_sync(0xfffff, T, 1);
  if (wrong || T < 19) data[T] = value;
}

// Limits

__device__ __noinline__ int descend(int depth, volatile int* above) {
  volatile int own[16];
  own[0] = above[0] + 1;
  return depth ? descend(depth - 1, own) + own[0] : 0;
}

// stack-limit: the 1024 bytes
KERNEL(deep_recursion) { data[1 + T] = descend(wrong ? 40 : 4, data); }

// heap-limit: the heap's 8388608 bytes
KERNEL(large_heap) {
  volatile char* block = static_cast<char*>(malloc(wrong ? 256 << 10 : 1 << 10));
  block[0] = 1;
  __syncthreads();
  free(const_cast<char*>(block));
}

// The host's memory

struct Scale {
  int factor;
  void apply(bool wrong, int* data);
};

template <class Body>
__global__ void each(Body body) {  // pageable-access
  body();
}

void Scale::apply(bool wrong, int* data) {
  int copy = factor;
  each<<<1, 64>>>([=] __device__() { data[T] *= wrong ? factor : copy; });
}

int main(int, char** argv) {
  bool wrong = !strcmp(argv[1], "wrong");
  int *data, *fresh;
  cudaMalloc(&data, 4096);
  for (auto [name, kernel] : kernels) {
    cudaMemset(data, 0, 4096);
    cudaMalloc(&fresh, 4096);
    void* arguments[] = {&wrong, &data, &fresh};
    bool together = strstr(name, "cooperative");
    int blocks = strstr(name, "two_blocks") ? 2 : 1;
    together ? cudaLaunchCooperativeKernel((void*)kernel, blocks, 64, arguments, 256, 0)
             : cudaLaunchKernel((void*)kernel, blocks, 64, arguments, 256, 0);
    if (cudaError_t error = cudaDeviceSynchronize()) printf("%s: %s\n", name, cudaGetErrorString(error));
    cudaFree(fresh);
  }
  Scale{2}.apply(wrong, data);
  cudaFree(data);
}
