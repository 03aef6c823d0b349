"""A fused multiply-add of halves rounds once, however the CPU does it."""

import numpy as np
import pytest

import anyhip as hip

SOURCE = """#include <hip/hip_fp16.h>
__global__ void single(const __half *a, const __half *b, __half *c) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  c[i] = __hfma(a[i], b[i], c[i]);
}
__global__ void pairs(const __half2 *a, const __half2 *b, __half2 *c) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  c[i] = __hfma2(a[i], b[i], c[i]);
}"""


@pytest.mark.parametrize("way", ["native", "avx2", "fibers"])
def test_a_tiny_addend_decides_a_tie(on_cpu, lower_as, way):
    lower_as(way)
    random, count = np.random.default_rng(0), 1 << 14
    a, b = (random.integers(-128, 128, count).astype("f2") for _ in "ab")
    c = (random.integers(-2, 3, count) * 2.0 ** random.integers(-24, 4, count)).astype("f2")
    once = (a.astype("f8") * b + c).astype("f2")
    assert (once != (a.astype("f4") * b + c).astype("f2")).any()
    module = hip.compile(SOURCE)
    for name, blocks in ("single", count // 256), ("pairs", count // 512):
        arrays = [hip.array(each) for each in (a, b, c)]
        module.kernel(name)[blocks, 256](*arrays)
        np.testing.assert_array_equal(arrays[2].numpy().view("u2"), once.view("u2"))
