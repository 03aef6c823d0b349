"""Code that passes values between the lanes of a warp through memory, with no barrier."""

import numpy as np
import pytest

import anyhip as hip

SOURCE = """
#define KERNEL(name) __global__ void name(const int *in, int *out, int *spare)
#define IDS int t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; \\
            int lane = t % 32;
#define COMPILER_FENCE asm volatile("" ::: "memory")

KERNEL(shared_sum) {
  extern __shared__ int s[];
  IDS
  s[t] = in[t];
  for (int step = 1; step < 32; step *= 2) {
    if (lane % (2 * step) == 0) s[t] += s[t + step];
    COMPILER_FENCE;
  }
  out[t] = s[t - lane];
}
KERNEL(rotation) {
  __shared__ int s[96];
  IDS
  s[t] = in[t];
  __syncthreads();
  s[t] = s[t - lane + (lane + 31) % 32];
  __syncthreads();
  out[t] = s[t];
}
KERNEL(last_lane_tells_all) {
  __shared__ int s[3];
  IDS
  if (lane == 31) s[t / 32] = in[t];
  COMPILER_FENCE;
  out[t] = s[t / 32];
}
KERNEL(volatile_global_sum) {
  IDS
  volatile int *v = spare + t / 32 * 64;
  v[lane] = in[t];
  for (int step = 16; step; step /= 2) v[lane] += v[lane + step];
  out[t] = v[0];
}
KERNEL(fenced_global_mirror) {
  IDS
  spare[t] = in[t];
  __threadfence_block();
  out[t] = spare[t ^ 31];
}
__device__ __noinline__ int halve(volatile int *v, int lane, int step) {
  if (!step) return v[0];
  if (lane < step) v[lane] += v[lane + step];
  int total = halve(v, lane, step / 2);
  v[32] = step;
  return total;
}
KERNEL(sum_in_recursion) {
  __shared__ int s[3][33];
  IDS
  s[t / 32][lane] = in[t];
  out[t] = halve(s[t / 32], lane, in[96]);
}
__device__ int mirror(int *s, int t, int value) { s[t] = value; COMPILER_FENCE; return s[t ^ 31]; }
__device__ int (*chosen)(int *, int, int) = mirror;
KERNEL(mirror_through_pointer) {
  __shared__ int s[96];
  IDS
  out[t] = chosen(s, t, in[t]);
}
"""
IN = np.random.default_rng(2).integers(1, 100, (3, 32)).astype("i4")
TOTALS = IN.sum(1, keepdims=True) + 0 * IN
EXPECTED = {
    "shared_sum": TOTALS,
    "rotation": np.roll(IN, 1, 1),
    "last_lane_tells_all": IN[:, 31:] + 0 * IN,
    "volatile_global_sum": TOTALS,
    "fenced_global_mirror": IN[:, ::-1],
    "sum_in_recursion": TOTALS,
    "mirror_through_pointer": IN[:, ::-1],
}
SHAPES = {"native": [(96, 1, 1), (16, 6, 1), (12, 4, 2), (1, 96, 1)], "fibers": [(3, 8, 4)]}


@pytest.mark.parametrize("way", SHAPES)
@pytest.mark.parametrize("name", EXPECTED)
def test_a_warp_runs_in_step_in_every_block_shape(device, lower_as, name, way):
    lower_as(way)
    kernel = hip.compile(SOURCE).kernel(name)
    for block in SHAPES[way]:
        out, spare = hip.zeros(IN.shape, "i4"), hip.zeros(256, "i4")
        kernel[1, block, 4 * 96](hip.array(np.append(IN, 16).astype("i4")), out, spare)
        np.testing.assert_array_equal(out.numpy(), EXPECTED[name], str(block))
