"""The unoptimised copy that `-G` adds gives the answers of the optimised one."""

import numpy as np
import pytest

import anyhip as hip
from anyhip.base.errors import Error
from anyhip.compiler.bundle import Bundle
from anyhip.compiler.frontend.compiling import compile_source

SOURCE = """
__device__ void add(int* to, const int* from) { *to += *from; }
__global__ void in_step(int* out) {
  __shared__ int s[64];
  int t = threadIdx.x;
  s[t] = t;
  __syncthreads();
  for (int d = 32; d; d /= 2) if (t < d) add(s + t, s + t + d);
  __syncthreads();
  out[t] = s[0];
}
__device__ void fence() { __threadfence(); }
__global__ void waits(int* out) {
  int t = threadIdx.x;
  if (t < 63) while (!out[t + 1]) fence();
  out[t] = t < 63 ? out[t + 1] + 1 : 1;
}
__device__ int broadcast(int value) {
  __shared__ int word;
  if (!threadIdx.x) word = value;
  __syncthreads();
  return word;
}
__global__ void broadcasts(int* out) { out[threadIdx.x] = broadcast(broadcast(5) + 1); }
__device__ int is_local(const void* p) { return __isLocal(p); }
__global__ void assembly(int* out) {
  int t = threadIdx.x;
  asm volatile("{ .reg .u32 kept; mov.u32 kept, %0;" :: "r"(is_local(&t) + 2 * is_local(out)));
  for (int i = 0; i < t % 3; ++i) asm volatile("add.u32 kept, kept, 10;");
  asm volatile("mov.u32 %0, kept; }" : "=r"(out[t]));
}
"""
T = np.arange(64)
EXPECTED = {"in_step": 2016, "waits": 64 - T, "broadcasts": 6, "assembly": 1 + T % 3 * 10}


@pytest.mark.parametrize("name", EXPECTED)
def test_answers(on_cpu, name):
    out = hip.zeros(64, "i4")
    hip.compile(SOURCE, debug=True).kernel(name)[1, 64](out)
    np.testing.assert_array_equal(out.numpy(), EXPECTED[name])


def test_the_copy_is_stored_only_on_request_and_has_a_checksum():
    source = "__global__ void k(int* p) { *p = 1; }"
    assert not compile_source(source).debug
    stored = (bundle := compile_source(source, options=["-G"])).to_bytes()
    assert Bundle.parse(stored).debug == bundle.debug != b""
    with pytest.raises(Error, match="checksum"):
        Bundle.parse(stored.replace(bundle.debug, bundle.debug[::-1]))
