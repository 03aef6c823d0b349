"""Threads that wait for each other, in every way that programs do."""

import numpy as np
import pytest

import anyhip as hip

SOURCE = """
#define KERNEL(name) __global__ void name(int n, const int *in, int *out)
#define IDS int t = threadIdx.x, i = blockIdx.x * 128 + t;
#define SHARED __shared__ int s[128]; IDS

KERNEL(early_return) {
  SHARED
  if (i >= n) return;
  s[t] = in[i];
  __syncthreads();
  out[i] = s[t / 2];
}
KERNEL(scan) {
  SHARED
  s[t] = in[i];
  for (int d = 1; d < blockDim.x; d *= 2) {
    __syncthreads();
    int v = t >= d ? s[t - d] : 0;
    __syncthreads();
    s[t] += v;
  }
  out[i] = s[t];
}
KERNEL(private_array) {
  SHARED
  int p[8];
  for (int k = 0; k < 8; k++) p[k] = in[i] * k + t;
  s[t] = in[i];
  __syncthreads();
  out[i] = p[s[127 - t] & 7];
}
KERNEL(warps_loop_apart) {
  SHARED
  int v = in[i];
  for (int k = 0; k < t / 32; k++) v += __shfl_xor(v, 1);
  s[t] = v;
  __syncthreads();
  out[i] = s[127 - t];
}
KERNEL(shuffle_from_both_branches) {
  IDS
  int v = in[i];
  if (t & 1) {
    out[i] = 1;
    v = __shfl_xor_sync(0xffffffff, v * 3, 1);
    atomicAdd(&out[i], v);
  } else {
    v = __shfl_xor_sync(0xffffffff, v + 5, 1);
    out[i] = -v;
  }
}
KERNEL(volatile_warp_sum) {
  SHARED
  s[t] = in[i];
  __syncthreads();
  if (t < 64) s[t] += s[t + 64];
  __syncthreads();
  if (t < 32) {
    volatile int *v = s;
    v[t] += v[t + 32]; v[t] += v[t + 16]; v[t] += v[t + 8];
    v[t] += v[t + 4]; v[t] += v[t + 2]; v[t] += v[t + 1];
  }
  __syncthreads();
  out[i] = s[0];
}
KERNEL(lock) {
  __shared__ int held, total;
  IDS
  if (t == 0) held = total = 0;
  __syncthreads();
  while (atomicCAS(&held, 0, 1)) {}
  __threadfence_block();
  total += in[i];
  __threadfence_block();
  atomicExch(&held, 0);
  __syncthreads();
  out[i] = total;
}
KERNEL(wait_for_later_threads) {
  __shared__ volatile int turn, total;
  IDS
  if (t == 0) turn = 127, total = 0;
  __syncthreads();
  while (turn != t) {}
  out[i] = total = total + in[i];
  __threadfence_block();
  turn = t - 1;
}
__device__ int fibonacci(int k) { return k < 2 ? k : fibonacci(k - 1) + fibonacci(k - 2); }
KERNEL(recursion) { IDS out[i] = fibonacci(in[i] % 10); }

__device__ __attribute__((noinline)) int fold(int *s, int count) {
  if (count == 1) return s[0];
  if (threadIdx.x < count / 2) s[threadIdx.x] += s[threadIdx.x + count / 2];
  __syncthreads();
  int total = fold(s, count / 2);
  __syncthreads();
  return total ^ count;
}
KERNEL(barrier_in_recursion) {
  SHARED
  s[t] = in[i];
  __syncthreads();
  out[i] = fold(s, blockDim.x);
}
struct Step { __device__ virtual int apply(int v) const = 0; };
struct Twice : Step { __device__ int apply(int v) const override { return 2 * v; } };
struct Mirror : Step {
  __device__ int apply(int v) const override {
    __shared__ int s[128];
    s[threadIdx.x] = v;
    __syncthreads();
    return s[127 - threadIdx.x];
  }
};
KERNEL(barrier_in_virtual_call) {
  SHARED
  Twice twice; Mirror mirror;
  const Step *volatile step = blockIdx.x ? (Step *)&twice : &mirror;
  s[t] = 7;
  out[i] = step->apply(in[i]);
  out[i] += s[t];
}
KERNEL(two_ways_into_a_loop) {
  SHARED
  int v = in[i];
  if (t & 1) goto middle;
  do {
    v += 3;
  middle:
    v *= 2;
  } while (v < n);
  s[t] = v;
  __syncthreads();
  out[i] = s[127 - t];
}
KERNEL(grid_stride_then_barrier) {
  SHARED
  s[t] = 0;
  for (int k = i; k < n; k += gridDim.x * 32) s[t] += in[k];
  __syncthreads();
  out[i] = s[127 - t];
}
__device__ int block_total(int v) {
  __shared__ int parts[4];
  for (int d = 16; d; d /= 2) v += __shfl_xor(v, d);
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = v;
  __syncthreads();
  if (threadIdx.x == 0) parts[0] += parts[1] + parts[2] + parts[3];
  __syncthreads();
  return parts[0];
}
KERNEL(broadcast_then_reuse) { IDS out[i] = block_total(in[i] + block_total(in[i])); }
__global__ void restricted(int n, const int *__restrict__ in, int *__restrict__ out) {
  IDS
  int before = out[i - t];
  __syncthreads();
  if (t == 5) out[i - t] = in[i];
  __syncthreads();
  int after = out[i - t];
  __syncthreads();
  out[i] = before + after;
}
KERNEL(fences) { IDS out[i] = in[i]; __atomic_thread_fence(__ATOMIC_SEQ_CST); out[i] += n; }
KERNEL(warps_take_a_lock) {
  __shared__ int held, totals[32];
  IDS
  if (t < 32) held = totals[t] = 0;
  __syncthreads();
  int taken;
  do {
    if (t % 32 == 1) taken = atomicExch(&held, 1);
  } while (__shfl_sync(0xffffffff, taken, 1));
  __threadfence();
  totals[t % 32] += in[i];
  __threadfence();
  if (t % 32 == 1) atomicExch(&held, 0);
  __syncthreads();
  out[i] = totals[t % 32];
}
KERNEL(tickets) {
  __shared__ int next, s[128];
  IDS
  if (t == 0) next = 0;
  __syncthreads();
  if (in[i] & 1) s[atomicAdd(&next, 1)] = in[i];
  __syncthreads();
  for (int k = 0; k < next; k++) out[i] += s[k];
}
"""

N = 300
IN = np.random.default_rng(1).integers(1, 100, (3, 128)).astype("i4")
T = np.arange(128)
TOTALS = IN.sum(1, keepdims=True) + 0 * T
FIBONACCI = np.array([0, 1, 1, 2, 3, 5, 8, 13, 21, 34])


def doubled_past_n(value, skip):
    value = (value + 3 * (not skip)) * 2
    return value if value >= N else doubled_past_n(value, False)


PAIRS = IN + IN[:, T ^ 1]
EXPECTED = {
    "early_return": np.where(np.arange(384).reshape(3, 128) < N, IN[:, T // 2], 0),
    "scan": IN.cumsum(1),
    "private_array": IN * (IN[:, ::-1] & 7) + T,
    "warps_loop_apart": np.where(T < 32, IN, PAIRS << np.maximum(T // 32 - 1, 0))[:, ::-1],
    "shuffle_from_both_branches": np.where(T & 1, IN[:, T ^ 1] + 6, -3 * IN[:, T ^ 1]),
    "volatile_warp_sum": TOTALS,
    "lock": TOTALS,
    "wait_for_later_threads": IN[:, ::-1].cumsum(1)[:, ::-1],
    "recursion": FIBONACCI[IN % 10],
    "barrier_in_recursion": TOTALS ^ 254,
    "barrier_in_virtual_call": np.vstack([IN[0, ::-1], 2 * IN[1:]]) + 7,
    "two_ways_into_a_loop": np.vectorize(doubled_past_n)(IN, T & 1)[:, ::-1],
    "grid_stride_then_barrier": np.reshape(
        [IN.ravel()[i:N:96].sum() for i in range(384)], (3, 128)
    )[:, ::-1],
    "broadcast_then_reuse": 129 * TOTALS,
    "restricted": IN[:, 5:6] + 0 * T,
    "fences": IN + N,
    "warps_take_a_lock": IN.reshape(3, 4, 32).sum(1)[:, T % 32],
    "tickets": (IN * (IN & 1)).sum(1, keepdims=True) + 0 * T,
}


@pytest.mark.parametrize("way", ["native", "fibers"])
@pytest.mark.parametrize("name", EXPECTED)
def test_threads_meet(device, lower_as, name, way):
    lower_as(way)
    out = hip.zeros(IN.shape, "i4")
    hip.compile(SOURCE).kernel(name)[3, 128](N, hip.array(IN), out)
    np.testing.assert_array_equal(out.numpy(), EXPECTED[name])


@pytest.mark.parametrize("way", ["native", "fibers"])
def test_blocks_meet_at_a_grid_sync(device, lower_as, way):
    lower_as(way)
    source = """
    #include <cooperative_groups.h>
    __global__ void rotate(int *a, int *b) {
      auto grid = cooperative_groups::this_grid();
      for (int turn = 0; turn < 5; turn++) {
        b[grid.thread_rank()] = a[(grid.thread_rank() + 50) % grid.size()];
        grid.sync();
        int *written = b; b = a; a = written;
      }
    }"""
    a, b = hip.array(np.arange(192, dtype="i4")), hip.zeros(192, "i4")
    hip.compile(source).kernel("rotate")[3, 64].cooperative()(a, b)
    np.testing.assert_array_equal(b.numpy(), (np.arange(192) + 250) % 192)


@pytest.mark.parametrize("way", ["native", "fibers"])
def test_threads_wait_for_the_clock_together(device, lower_as, way):
    """STR-11. Judged by the readings themselves: had threads waited in turn, the last would have
    ended hundreds of waits after the first began."""
    lower_as(way)
    source = """
    __global__ void wait(long long ticks, long long *began, long long *ended) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      began[i] = wall_clock64();
      for (int part = 0; part < 4; part++) {
        long long start = wall_clock64();
        while (wall_clock64() - start < ticks / 4) {}
      }
      ended[i] = wall_clock64();
    }"""
    ticks = device.properties.wall_clock_rate * 200
    began, ended = hip.zeros(1024, "i8"), hip.zeros(1024, "i8")
    hip.compile(source).kernel("wait")[2, 512](ticks, began, ended)
    assert (ended.numpy() - began.numpy()).min() >= ticks
    assert ended.numpy().max() - began.numpy().min() < 30 * ticks
