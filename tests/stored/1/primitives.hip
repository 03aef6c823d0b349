// Calls every primitive of format 1. `verify` wants two cooperative blocks of (16, 2, 2) threads with
// 48 dynamic shared bytes, and leaves the line of a check that failed in `*failed`.
#include <hip/hip_runtime.h>

#define CHECK(condition) \
  if (!(condition)) atomicMax(failed, __LINE__)

struct Pair {
  short first;
  float second[2];
};
__constant__ int table[2] = {3, 4};
__device__ unsigned arrived;
__managed__ long managed = 5;

extern "C" __global__ void __launch_bounds__(64) verify(int* failed, Pair pair) {
  unsigned thread = __anyhip_thread_x() + 16 * __anyhip_thread_y() + 32 * __anyhip_thread_z(), lane = __anyhip_lane();
  CHECK(thread < 64 && lane == thread % 32);
  CHECK(__anyhip_block_x() < 2 && __anyhip_block_y() == 0 && __anyhip_block_z() == 0);
  CHECK(__anyhip_block_dim_x() == 16 && __anyhip_block_dim_y() == 2 && __anyhip_block_dim_z() == 2);
  CHECK(__anyhip_grid_dim_x() == 2 && __anyhip_grid_dim_y() == 1 && __anyhip_grid_dim_z() == 1);
  CHECK(__anyhip_processor() < 4096 && __anyhip_cooperative() && __anyhip_dynamic_shared_bytes() == 48);
  CHECK(pair.first == 1 && pair.second[1] == 2.5f && table[pair.first] == 4 && managed == 5);
  CHECK(fabsf(sinf(pair.second[1]) - 0.598472f) < 1e-5f && fabsf(__expf(pair.second[0]) - 1) < 1e-5f);

  __shared__ unsigned tile[64];
  tile[thread] = thread;
  __anyhip_fence_block();
  __anyhip_barrier();
  CHECK(tile[63 - thread] == 63 - thread);
  CHECK(__anyhip_is_shared(tile + thread) && !__anyhip_is_shared(failed));
  unsigned count = __anyhip_barrier_count(thread < 40);

  __anyhip_warp_sync(~0u);
  unsigned active = __anyhip_active_mask(), other = __anyhip_shuffle(~0u, thread, 31 - lane);
  unsigned odd = __anyhip_ballot(~0u, lane & 1), same = __anyhip_match(~0u, lane / 8);
  CHECK(count == 40 && active == ~0u && other == (thread ^ 31) && odd == 0xaaaaaaaa && same == 0xffu << lane / 8 * 8);

  unsigned long long ticks = __anyhip_clock(), time = __anyhip_wall_clock();
  __anyhip_sleep(1000);
  CHECK(__anyhip_clock() >= ticks && __anyhip_wall_clock() >= time);

  volatile unsigned* block = (unsigned*)__anyhip_malloc(8);
  block[1] = thread;
  CHECK(block[1] == thread);
  __anyhip_free((void*)block);

  atomicAdd(&arrived, 1);
  __anyhip_fence_device();
  __anyhip_fence_system();
  __anyhip_grid_sync();
  CHECK(*(volatile unsigned*)&arrived == 128);
  if (thread + __anyhip_block_x() == 0) printf("on a %s: %d %.1f\n", __anyhip_on_gpu() ? "GPU" : "CPU", 7, 2.5);
}

extern "C" __global__ void give_up(int with_message) {
  if (with_message) __anyhip_assert_fail("the claim", "file.hip", 12, "give_up");
  __anyhip_trap();
}
