"""Functions that are not inlined: those behind pointers, and those that call themselves."""

import numpy as np
import pytest

import anyhip as hip
from anyhip.base.errors import FaultError

T = np.arange(64)
TABLE = """
__device__ int with_shuffle(int v) { return __shfl_xor(v, 1) + 1; }
__device__ int with_barrier(int v) { return v + __syncthreads_count(v < 10); }
__device__ int with_shared(int v) {
  __shared__ int own[64];
  own[threadIdx.x] = -v;
  __syncthreads();
  return own[63 - threadIdx.x];
}
__device__ int recursive(int v) { return v < 1000 ? recursive(with_shuffle(v) + 1000) * 3 : v; }
template <int n> __device__ int plus(int v) { return v + n; }
__device__ int (*table[])(int) = {with_shuffle, with_barrier, with_shared, recursive MORE};
__global__ void call(int which, int *out) {
  __shared__ int mine[64];
  mine[threadIdx.x] = threadIdx.x;
  __syncthreads();
  int result = table[which](threadIdx.x);
  __syncthreads();
  out[threadIdx.x] = result + 100000 * mine[63 - threadIdx.x];
}
"""


@pytest.mark.parametrize("others", [0, 20])
def test_a_function_that_only_a_table_names_may_use_the_block_and_the_warp(device, others):
    more = "".join(f", plus<{n}>" for n in range(others))
    kernel = hip.compile(TABLE.replace("MORE", more)).kernel("call")
    for which, expected in enumerate([(T ^ 1) + 1, T + 10, T - 63, ((T ^ 1) + 1001) * 3]):
        out = hip.zeros(64, "i4")
        kernel[1, 64](which, out)
        np.testing.assert_array_equal(out.numpy(), expected + 100000 * (63 - T))


STACKS = """
template <bool meets> __device__ __noinline__ int descend(int depth, int used) {
  int local[600], damaged = 0;
  for (int i = 0; i < used; ++i) local[i] = depth * threadIdx.x + i;
  if (meets) __syncthreads();
  if (depth) damaged = descend<meets>(depth - 1, used);
  for (int i = 0; i < used; ++i) damaged += local[i] != depth * threadIdx.x + i;
  return damaged;
}
__global__ void on_fibers(int *out, int depth) { atomicAdd(out, descend<true>(depth, *out + 3)); }
__global__ void in_groups(int *out, int depth) { atomicAdd(out, descend<false>(depth, *out + 3)); }
__global__ void by_alloca(int *out, int depth) {
  volatile int *p = (int *)__builtin_alloca(2400ul * depth);
  p[0] = threadIdx.x;
  __syncthreads();
  atomicAdd(out, p[0] != threadIdx.x);
}
"""


def damage(name, depth):
    out = hip.zeros(1, "i4")
    hip.compile(STACKS).kernel(name)[1, 4](out, depth)
    return out.numpy()[0]


@pytest.mark.parametrize("name", ["on_fibers", "in_groups", "by_alloca"])
def test_the_stack_limit_is_honoured(device, name):
    device.backend.set_stack_size(128 << 10)
    assert damage(name, 50) == 0
    device.backend.set_stack_size(1024)


@pytest.mark.parametrize(
    ("name", "depth"),
    [("on_fibers", 60), ("on_fibers", 10**6), ("in_groups", 10**6), ("by_alloca", 60)],
)
def test_a_stack_overflow_is_a_fault(device, on_cpu, name, depth):
    with pytest.raises(FaultError, match="overflowed its stack"):
        damage(name, depth)
    device.reset()
