"""Matrix products with `mma.h`: on the CPU beside a tiled kernel of floats, on a GPU beside nvcc.

    ANYHIP_DEVICES=cpu python benchmarks/matrices.py
    ANYHIP_DEVICES=cuda:0 python benchmarks/matrices.py

Each time is the best of several runs. On the CPU it is the CPU time of all threads.
"""

import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import anyhip as hip
from anyhip.compiler.frontend.compiling import compile_source
from anyhip.runtime.module import Module

SOURCE = Path(__file__).parent / "kernels" / "matrices.cu"
# For each kernel: the factors' type, the side of a block's tile, and the block.
KERNELS = {
    "tiled_floats": ("f4", 16, (16, 16)),
    "wmma_plain": ("f2", 64, (128, 4)),
    "wmma_shared": ("f2", 64, 128),
}


def nvcc_module(capability):
    with tempfile.NamedTemporaryFile() as file:
        target = "-arch=sm_{}{}".format(*capability)
        subprocess.run(["nvcc", "-O3", target, "-cubin", SOURCE, "-o", file.name], check=True)
        return Module(Path(file.name).read_bytes())


def milliseconds(launch, clock):
    best = float("inf")
    for _ in range(7):
        start = clock()
        for _ in range(5):
            launch()
        hip.synchronize()
        best = min(best, clock() - start)
    return 1e3 * best / 5


def main():
    device, bundle = hip.Device(0), compile_source(SOURCE.read_text())
    on_cpu = device.properties.kind == "cpu"
    modules, n = {"anyhip": Module(bundle)}, 768 if on_cpu else 4096
    if not on_cpu:
        modules["nvcc"] = nvcc_module(device.properties.capability)
    a, b = np.random.default_rng(0).integers(-4, 5, (2, n, n)).astype("f4")
    expected = a @ b
    print(f"{device.name}, {n} by {n}, ms\n{'':14}" + "".join(f"{name:>9}" for name in modules))
    for name, (dtype, side, block) in KERNELS.items():
        factors, times = [hip.array(factor.astype(dtype)) for factor in (a, b)], []
        for module in modules.values():
            kernel = hip.Kernel(module.kernel(name), bundle.kernels[name], prints=False)
            out = hip.zeros((n, n), "f4")
            launch = partial(kernel[(n // side, n // side), block], n, *factors, out)
            launch()
            np.testing.assert_array_equal(out.numpy(), expected)
            times.append(milliseconds(launch, time.process_time if on_cpu else time.perf_counter))
        print(f"{name:14}" + "".join(f"{each:9.2f}" for each in times))


if __name__ == "__main__":
    main()
