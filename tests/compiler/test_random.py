"""The fast path, and a GPU, against fibers. `ANYHIP_TEST_SEEDS=N` tries N kernels."""

import os

import numpy as np
import pytest
from compiler import random_kernels

import anyhip as hip
from anyhip.runtime import process

SEEDS = int(os.environ.get("ANYHIP_TEST_SEEDS", 24))
GRID = 3
WAYS = ["native", "native", "native", "avx2", "native", "native", "avx2", "sse"]


def run(seed):
    source, block = random_kernels.kernel(seed)
    inputs = np.random.default_rng(seed).integers(0, 1 << 32, random_kernels.INPUTS, "u4")
    outputs = hip.zeros(
        (random_kernels.OUTPUTS + random_kernels.RECORD_WORDS) * GRID * int(np.prod(block)), "u4"
    )
    counts = hip.zeros(16, "u4")
    kernel = hip.compile("#include <cuda_runtime.h>\n" + source).kernel(f"random_{seed}")
    kernel[GRID, block](hip.array(inputs), outputs, counts, 1 + seed % 5)
    return np.concatenate([outputs.numpy(), counts.numpy()])


def run_plain(seed):
    source, grid, block = random_kernels.plain_kernel(seed)
    words = random_kernels.PLAIN_WORDS * int(np.prod(grid + block))
    random = np.random.default_rng(seed)
    inputs, outputs = (hip.array(random.integers(0, 1 << 32, n, "u4")) for n in (1 << 18, words))
    kernel = hip.compile(source).kernel(f"random_{seed}")
    kernel[grid, block](inputs, outputs, outputs, 1 + seed % 5)
    return outputs.numpy()


@pytest.mark.parametrize("run", [run, run_plain])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_kernel_gives_what_it_gives_on_fibers(device, lower_as, seed, run):
    kinds = [each.properties.kind for each in process.devices()]
    if "cpu" not in kinds:
        pytest.skip("no CPU device to compare with")
    lower_as(WAYS[seed % len(WAYS)])
    result = run(seed)
    lower_as("fibers")
    with hip.Device(kinds.index("cpu")):
        np.testing.assert_array_equal(result, run(seed))
