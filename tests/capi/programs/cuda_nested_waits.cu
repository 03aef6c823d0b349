// Kernels that wait for what they, or their parents, launch. NVIDIA's nvcc needs -rdc=true.
#include "answers.h"

__device__ volatile int flags[16];
__device__ int total;

__device__ void await(int flag, int value = 1) {
  while (flags[flag] < value) continue;
}

__global__ void set(int flag, int value) { flags[flag] = value; }
__global__ void wait_for(int flag) { await(flag); }
__global__ void add(int value) { atomicAdd(&total, value); }
__global__ void times_ten() { total *= 10; }
__global__ void in_tail() { set<<<1, 1, 0, cudaStreamTailLaunch>>>(0, 1); }

__global__ void deep(int level) {
  if (level) deep<<<1, 1>>>(level - 1), await(level - 1);
  flags[level] = 1;
}

enum Way { children, tail_of_child, siblings, rounds, events };

__global__ void run(Way way) {
  cudaStream_t first, second;
  cudaEvent_t event;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking), cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  if (way == children) {
    set<<<1, 1>>>(0, 1), await(0);
    set<<<1, 1, 0, first>>>(1, 1), await(1);
    set<<<1, 1, 0, cudaStreamFireAndForget>>>(2, 1), await(2);
  } else if (way == tail_of_child) {
    in_tail<<<1, 1>>>(), await(0);
  } else if (way == siblings) {
    wait_for<<<1, 1, 0, first>>>(0);
    set<<<1, 1, 0, second>>>(0, 1);
  } else if (way == rounds) {
    for (int round = 1; round <= 30; ++round) set<<<1, 1>>>(0, round), await(0, round);
  } else {
    // The last launch overtakes all the others, and those keep their order.
    wait_for<<<1, 1, 0, first>>>(0);
    add<<<1, 1, 0, first>>>(2);
    cudaEventRecord(event, first), cudaStreamWaitEvent(second, event, 0);
    times_ten<<<1, 1, 0, second>>>();
    set<<<1, 1, 0, cudaStreamFireAndForget>>>(0, 1);
  }
  add<<<1, 1, 0, cudaStreamTailLaunch>>>(1);
}

static int result() {
  int value = -1;
  cudaMemcpyFromSymbol(&value, total, sizeof value);
  return value;
}

SECTION(for_children) { ANSWER(1, run<<<1, 1>>>(children), result()); }
SECTION(for_the_tail_of_a_child) { ANSWER(1, run<<<1, 1>>>(tail_of_child), result()); }
SECTION(for_a_sibling) { ANSWER(1, run<<<1, 1>>>(siblings), result()); }
SECTION(again_and_again) { ANSWER(1, run<<<1, 1>>>(rounds), result()); }
SECTION(behind_an_event) { ANSWER(21, run<<<1, 1>>>(events), result()); }
SECTION(at_every_level) { ANSWER(0, deep<<<1, 1>>>(12), cudaDeviceSynchronize()); }

__global__ void meet(int own) {
  set<<<1, 1>>>(own, 1), await(1 - own);
  add<<<1, 1, 0, cudaStreamTailLaunch>>>(own ? 1 : 10);
}

SECTION(for_the_child_of_another_stream) {
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
  for (int own : {0, 1}) meet<<<1, 1, 0, streams[own]>>>(own);
  ANSWER(11, result());
}

struct Large {
  int words[1001];
};

__global__ void add_ends(Large large) { atomicAdd(&total, large.words[1000] - large.words[0]); }

__global__ void flood() {
  for (int turn = 0; turn < 100; ++turn) {
    Large large;
    large.words[0] = turn, large.words[1000] = turn + 1;
    add_ends<<<1, 1>>>(large);
  }
}

#ifdef ANYHIP_CUDA_DIALECT  // NVIDIA's runtime refuses launches once too many are pending.
SECTION(for_room_in_the_list) { ANSWER(9000, flood<<<3, 30>>>(), result()); }
#endif
