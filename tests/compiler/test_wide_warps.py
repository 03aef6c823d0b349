"""Warps of 64 lanes on the CPU, and what happens to a program that assumes them and has 32."""

import numpy as np
import pytest

import anyhip as hip
from anyhip.base.errors import FaultError

T = np.arange(160)
LANE, FIRST = T % 64, T // 64 * 64
SIZE = np.minimum(64, 160 - FIRST)


def lanes_where(chosen):
    return np.array([sum(1 << n for n in range(size) if chosen(n)) for size in SIZE], "u8")


CASES = {
    "warpSize + __lane_id() + __AMDGCN_WAVEFRONT_SIZE": 128 + LANE,
    "__shfl_xor(t, 37 & (size - 1))": T ^ (37 & (SIZE - 1)),
    "__shfl(t, size - 1)": FIRST + SIZE - 1,
    "__shfl_up(t, 33)": np.where(LANE < 33, T, T - 33),
    "__shfl_down(t, 3, 16)": np.where(T % 16 < 13, T + 3, T),
    "__ballot(t % 64 % 3 == 0)": lanes_where(lambda n: n % 3 == 0),
    "t % 2 ? __activemask() : 0": lanes_where(lambda n: n % 2) * (T % 2).astype("u8"),
    "__match_any(t % 64 / 40) >> 39 & 3": np.where(SIZE < 64, 0, 1 + LANE // 40),
    "__popcll(__lanemask_lt())": LANE,
    "__builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0))": LANE,
    "__reduce_add_sync(__activemask(), t)": SIZE * FIRST + SIZE * (SIZE - 1) // 2,
    "t < 128 ? cg::tiled_partition<64>(cg::this_thread_block()).shfl(t, 50) : 0": (T < 128)
    * (FIRST + 50),
    "t % 3 ? 0 : cg::coalesced_threads().thread_rank()": (T % 3 == 0) * (LANE // 3),
    "(s[t] = t, s[t] = s[t ^ (size - 1)], s[t ^ 1])": T ^ (SIZE - 1) ^ 1,
}
SOURCE = """
#include <hip/hip_cooperative_groups.h>
namespace cg = cooperative_groups;
__global__ void k(unsigned long long *out) {
  __shared__ volatile int s[160];
  int t = threadIdx.y * blockDim.x + threadIdx.x, size = min(64, 160 - t / 64 * 64);
  CASES
}""".replace("CASES", "".join(f"out[{160 * n} + t] = {text};\n" for n, text in enumerate(CASES)))


@pytest.mark.parametrize(("way", "block"), [("native", 160), ("avx2", (16, 10)), ("fibers", 160)])
def test_warps_of_64(on_cpu, lower_as, way, block):
    lower_as(way)
    out = hip.zeros((len(CASES), 160), "u8")
    hip.compile(SOURCE, options=["-mwavefrontsize64"]).kernel("k")[1, block](out)
    for result, (text, expected) in zip(out.numpy(), CASES.items(), strict=True):
        np.testing.assert_array_equal(result, expected.astype("u8"), text)


def test_a_shuffle_wider_than_the_warp_is_a_fault_that_names_the_remedy(device, on_cpu):
    source = "__global__ void k(int *p, int width) { *p = __shfl_down(*p, 1, width); }"
    kernel, out = hip.compile(source).kernel("k"), hip.zeros(1, "i4")
    kernel[1, 64](out, 32)
    hip.synchronize()
    kernel[1, 64](out, 64)
    with pytest.raises(FaultError, match="-mwavefrontsize64"):
        hip.synchronize()
    device.reset()
