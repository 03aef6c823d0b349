"""Stores of part of a number, and copies of aligned structs."""

import numpy as np

import anyhip as hip
from anyhip.compiler.frontend.compiling import compile_source
from anyhip.compiler.targets.nvidia.code import ptx_for

PARTS = """
#include <cuda_fp16.h>
__global__ void k(const double *in, unsigned char *bytes, short *shorts, int *words) {
  int t = threadIdx.x;
  double wide = in[t] * 3;
  float single = wide;
  half narrow = single;
  memcpy(bytes + 8 * t, &single, 4);
  memcpy(bytes + 8 * t + 4, &narrow, 2);
  ((uchar2 *)bytes)[4 * t + 3] = make_uchar2(__float_as_int(single * 2), __double2loint(wide));
  shorts[t] = __float_as_int(single);
  words[t] = __double2loint(wide);
}
"""


def test_the_low_bits_of_a_real_are_stored_as_they_are(device):
    wide = 3 * (numbers := np.random.default_rng(0).uniform(1, 50, 32))
    outs = hip.zeros((32, 8), "u1"), hip.zeros(32, "i2"), hip.zeros(32, "i4")
    hip.compile(PARTS).kernel("k")[1, 32](hip.array(numbers), *outs)
    single = wide.astype("f4")
    parts = [(single, 4), (single.astype("f2"), 2), (single * 2, 1), (wide, 1)]
    expected = np.hstack([part[:, None].view("u1")[:, :size] for part, size in parts])
    np.testing.assert_array_equal(outs[0].numpy(), expected)
    np.testing.assert_array_equal(outs[1].numpy(), single.view("i2")[::2])
    np.testing.assert_array_equal(outs[2].numpy(), wide.view("i4")[::2])


def test_a_gpu_copies_and_clears_16_bytes_at_once():
    source = """__global__ void k(float4 *to, const float4 *from, int4 *cleared) {
      __shared__ __align__(16) float tile[256];
      *(float4 *)&tile[4 * threadIdx.x] = from[threadIdx.x];
      __syncthreads();
      to[threadIdx.x] = *(float4 *)&tile[4 * (threadIdx.x ^ 1)];
      cleared[threadIdx.x] = {};
    }"""
    lines = ptx_for(compile_source(source), 80).decode().split("\n")
    accesses = [
        line.split()[0]
        for line in lines
        if line.startswith(("\tld.global", "\tld.shared", "\tst."))
    ]
    assert len(accesses) == 5
    assert all(access.endswith((".v4.b32", ".v2.b64")) for access in accesses)
