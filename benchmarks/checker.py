"""What the checker costs: for kernels, for a launch, and in memory. Each side is its own process.

    python benchmarks/checker.py [LAUNCHES]

A kernel's time is the best of several runs, and includes judging its accesses.
"""

import json
import os
import subprocess
import sys
from time import perf_counter

from kernels.cases import CASES, ELEMENTS, SOURCE, inputs

KERNELS = "saxpy", "stencil", "matmul_tiled", "reduce_tree", "reduce_shuffle"


def resident_mib():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * 4096 / 2**20


def time_kernels():
    import anyhip as hip

    module = hip.compile(SOURCE.read_text())
    arrays = *map(hip.array, inputs()), hip.zeros(ELEMENTS, "f4")
    best = {}
    for name in KERNELS:
        case, times = CASES[name], []
        for _ in range(12):
            start = perf_counter()
            module.kernel(name)[case.grid, case.block](case.n, *arrays)
            hip.synchronize()
            times.append((perf_counter() - start) * 1e3)
        best[name] = min(times)
    return best


def time_launches(count):
    """Two streams take turns on one array, and the host never synchronizes."""
    import anyhip as hip

    kernel = hip.compile("__global__ void step(int* x) { ++x[threadIdx.x]; }").kernel("step")
    x, streams = hip.zeros(32, "i4"), [hip.Stream(), hip.Stream()]
    launches = [kernel[1, 32, 0, stream] for stream in streams]
    sizes, start = [], perf_counter()
    for _ in range(10):
        for _ in range(count // 200):
            for turn in 0, 1:
                for _ in range(10):
                    launches[turn](x)
                streams[1 - turn].wait(streams[turn].record())
        sizes.append(resident_mib())
    hip.synchronize()
    each = (perf_counter() - start) / count * 1e6
    if x.numpy()[0] != count // 200 * 200:
        raise SystemExit("the launches gave a wrong sum")
    return {"each": each, "early": sizes[0], "late": sizes[-1]}


def both(*arguments):
    variables = {**os.environ, "ANYHIP_DEVICES": "cpu"}
    for mode in "run", "check":
        command = [sys.executable, "-m", "anyhip", mode, __file__, *arguments]
        yield json.loads(subprocess.check_output(command, env=variables))


def main(launches):
    plain, checked = both("--kernels")
    print(f"{'ms':16}{'plain':>9}{'checked':>9}{'ratio':>7}")
    for name in KERNELS:
        print(f"{name:16}{plain[name]:9.1f}{checked[name]:9.1f}{checked[name] / plain[name]:7.1f}")
    print(f"\n{launches} launches: us each, and resident MiB after a tenth and after all")
    for mode, result in zip(("plain", "checked"), both("--launches", launches), strict=True):
        print(f"{mode:16}{result['each']:9.1f}{result['early']:9.1f}{result['late']:7.1f}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--kernels"]:
            print(json.dumps(time_kernels()))
        case ["--launches", count]:
            print(json.dumps(time_launches(int(count))))
        case given:
            main(given[0] if given else "1000000")
