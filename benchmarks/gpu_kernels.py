"""The benchmark kernels on an NVIDIA GPU, compiled by anyhip and by nvcc.

    python benchmarks/gpu_kernels.py

Both run through the same launch path, and are timed with events.
"""

import os
import shutil
import statistics
import subprocess
import tempfile
from functools import partial

os.environ["ANYHIP_DEVICES"] = "cuda:0"

from kernels.cases import CASES, ELEMENTS, SOURCE, inputs, require_same

import anyhip as hip
from anyhip.compiler.frontend.compiling import compile_source
from anyhip.runtime.module import Module

LAUNCHES = 20


def nvcc_module():
    nvcc = shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
    architecture = "-arch=sm_{}{}".format(*hip.Device(0).properties.capability)
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "kernels.cubin")
        subprocess.run(
            [nvcc, "-O3", "-w", architecture, "-cubin", "-x", "cu", SOURCE, "-o", path], check=True
        )
        with open(path, "rb") as file:
            return Module(file.read(), None)


def microseconds(launch):
    stream, best = hip.current_stream(), float("inf")
    for _ in range(10):
        launch()  # Keeps the GPU busy while the others are queued.
        start = stream.record(timing=True)
        for _ in range(LAUNCHES):
            launch()
        end = stream.record(timing=True)
        end.synchronize()
        best = min(best, end.milliseconds_since(start))
    return 1e3 * best / LAUNCHES


def main():
    bundle = compile_source(SOURCE.read_text())
    modules = Module(bundle, None), nvcc_module()
    x, y, out = *map(hip.array, inputs()), hip.zeros(ELEMENTS, "f4")
    print(f"{hip.Device(0).name}, microseconds\n{'':18}{'anyhip':>9}{'nvcc':>9}{'ratio':>8}")
    ratios = []
    for name, case in CASES.items():
        results, times = [], []
        for module in modules:
            kernel = hip.Kernel(module.kernel(name), bundle.kernels[name], prints=False)
            launcher = kernel[case.grid, case.block]
            out.fill(0)
            launcher(case.n, x, y, out)
            results.append(out.numpy())
            times.append(microseconds(partial(launcher, case.n, x, y, out)))
        require_same(name, *results)
        ratios.append(times[0] / times[1])
        print(f"{name:18}{times[0]:9.1f}{times[1]:9.1f}{ratios[-1]:8.2f}")
    print(f"geometric mean: {statistics.geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    main()
