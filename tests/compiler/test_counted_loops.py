"""Loops and limits that a group follows with one scalar, where its lanes count side by side."""

import numpy as np
import pytest

import anyhip as hip

THREADS = 96
LOOP = """
struct Best {{ float value; int index; }};
__device__ Best better(Best a, Best b) {{
  if (a.index == -1) return b;
  if (a.value == b.value) return {{a.value, min(a.index, b.index)}};
  return a.value > b.value ? a : b;
}}
__global__ void k(const float *in, int *out, {type} first, {type} end, {type} step, int shift,
                  unsigned idle) {{
  if (threadIdx.x == idle) return;
  Best best = {{0, -1}};
  int count = 0;
  for ({type} i = first + (threadIdx.x >> shift); i < end; i += step, ++count)
    best = better(best, {{in[i - first], int(i - first)}});
  out[2 * threadIdx.x] = best.index, out[2 * threadIdx.x + 1] = count;
}}
"""


@pytest.mark.parametrize("type", ["int32", "uint32", "int64", "uint64"])
def test_each_thread_makes_its_own_iterations(device, type):
    kernel, limits = hip.compile(LOOP.format(type=f"{type}_t")).kernel("k"), np.iinfo(type)
    values = np.random.default_rng(0).integers(0, 50, 4000).astype("f4")
    inputs = hip.array(values)
    for first in limits.min, limits.max // 2 - 500, limits.max - 4200:
        for length, step in (4000, 96), (3999, 7), (40, 1), (97, 96), (0, 3):
            for shift, idle in (0, THREADS), (0, 37), (0, 0), (1, THREADS):
                out = hip.zeros((THREADS, 2), "i4")
                kernel[1, THREADS](inputs, out, first, first + length, step, shift, idle)
                seen = [np.arange(t >> shift, length, step) for t in range(THREADS)]
                expected = [[s[values[s].argmax()] if len(s) else -1, len(s)] for s in seen]
                expected[idle : idle + 1] = [[0, 0]] * (idle < THREADS)
                assert out.numpy().tolist() == expected


@pytest.mark.parametrize("type", ["int64", "uint64"])
def test_an_index_of_64_bits_meets_a_limit(device, type):
    kernel = hip.compile(f"""
    __global__ void k(int *below, int *above, {type}_t first, {type}_t end) {{
      const {type}_t i = (uint64_t)first + threadIdx.x;
      if (i < end) below[threadIdx.x] = 1;
      if (i > end) above[threadIdx.x] = 1;
    }}""").kernel("k")
    limits = np.iinfo(type)
    edges = [limits.min, limits.min + 5, limits.min + 64, 3, 70, limits.max - 40, limits.max]
    for first in edges:
        for end in edges:
            below, above = hip.zeros(THREADS, "i4"), hip.zeros(THREADS, "i4")
            kernel[1, THREADS](below, above, first, end)
            indices = np.arange(THREADS, dtype=type) + first
            np.testing.assert_array_equal(below.numpy(), indices < end)
            np.testing.assert_array_equal(above.numpy(), indices > end)
