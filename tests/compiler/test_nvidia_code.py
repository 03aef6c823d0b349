"""What makes PTX fast. None of this needs a GPU."""

import re

import pytest

from anyhip.compiler.frontend.compiling import compile_source
from anyhip.compiler.targets.nvidia.code import ptx_for

OPERATIONS = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
__global__ void k(int *n, __nv_bfloat162 *b, __half2 *h, float *f) {
  n[0] = __dp4a(n[1], n[2], n[3]) + __dp2a_hi(n[4], n[5], 0) + __byte_perm(n[6], n[7], n[8]);
  n[9] = __reduce_min_sync(~0u, n[threadIdx.x]) + (b[0].x > b[1].x);
  b[0] = __hfma2(b[1], b[2], b[3]);
  atomicAdd(b + 4, b[5]), atomicAdd(h, h[1]);
  f[0] = float(__nv_fp8_e4m3(f[1])) + float(b[6].x);
}
"""
SINCE = {"dp4a.s32": 70, "dp2a.hi.s32": 70, "prmt": 70, "atom.add.noftz.f16x2": 70}
SINCE |= {"redux.sync.min.s32": 80, "fma.rn.bf16": 80, "atom.add.noftz.bf16x2": 90}
SINCE |= {"cvt.rn.satfinite.e4m3x2": 89, "cvt.rn.f16x2.e4m3x2": 89}


@pytest.mark.parametrize("capability", [75, 80, 90])
def test_a_gpu_uses_the_instructions_that_it_has(capability):
    ptx = ptx_for(compile_source(OPERATIONS, options=["--use_fast_math"]), capability).decode()
    assert {name for name in SINCE if name in ptx} == {n for n in SINCE if SINCE[n] <= capability}
    assert ".func" not in ptx
    assert not re.search(r"\.ftz\S*\.bf16", ptx)


def test_an_array_that_only_loops_index_stays_in_registers():
    source = """__global__ void k(double *data) {
      const int order[] = {0, 4, 2, 6, 1, 5, 3, 7};
      double own[8];
      for (int i = 0; i < 8; ++i) own[i] = data[i];
      for (int i = 0; i < 8; ++i)
        for (int j = 0; j < 16; ++j) own[i] = own[i] / data[8 + j] + own[order[i]] * data[24 + j];
      for (int i = 0; i < 8; ++i) data[i] = own[i];
    }"""
    assert b".local" not in ptx_for(compile_source(source), 80)
