"""What the checker costs: for kernels, for a launch, and in memory. Each side is its own process.

    python benchmarks/checker.py [LAUNCHES]

A kernel's time is the best of several runs, and includes evaluating its accesses. Its shadow
memory is what the search for races between its threads took, beside the global memory it touched.
"""

import json
import os
import subprocess
import sys
from statistics import geometric_mean
from time import perf_counter

from kernels.cases import CASES, ELEMENTS, SOURCE, inputs

MODES = {
    "plain": ["run"],
    "streams only": ["check", "--ignore", "threads"],
    "everything": ["check"],
}


def resident_mib():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * 4096 / 2**20


def time_kernels():
    import anyhip as hip
    from anyhip.runtime.observers import OBSERVERS

    # As CUDA, whose warps are not in step: that leaves more to check.
    module = hip.compile(SOURCE.read_text(), options=["-D__CUDACC_RTC__"])
    arrays = *map(hip.array, inputs()), hip.zeros(ELEMENTS, "f4")
    best = {}
    for name, case in CASES.items():
        times = []
        for _ in range(4):
            start = perf_counter()
            module.kernel(name)[case.grid, case.block](case.n, *arrays)
            hip.synchronize()
            times.append((perf_counter() - start) * 1e3)
        sizes = OBSERVERS[0].latest_sizes() if OBSERVERS else (0, 0)
        best[name] = min(times), *sizes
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


def in_each_mode(*arguments):
    variables = {**os.environ, "ANYHIP_DEVICES": "cpu"}
    for mode in MODES.values():
        command = [sys.executable, "-m", "anyhip", *mode, __file__, *arguments]
        yield json.loads(subprocess.check_output(command, env=variables))


def main(launches):
    plain, *checked = in_each_mode("--kernels")
    ratios = {name: [each[name][0] / plain[name][0] for each in checked] for name in CASES}
    print(f"{'':18}{'plain, ms':>10}{'streams only':>14}{'everything':>12}{'shadow/touched':>16}")
    for name, (few, every) in ratios.items():
        _, shadow, touched = checked[-1][name]
        print(f"{name:18}{plain[name][0]:10.1f}{few:14.1f}{every:12.1f}{shadow / touched:16.2f}")
    few, every = map(geometric_mean, zip(*ratios.values(), strict=True))
    print(f"{'geometric mean':28}{few:14.1f}{every:12.1f}")
    print(f"\n{launches} launches: us each, and resident MiB after a tenth and after all")
    for mode, result in zip(MODES, in_each_mode("--launches", launches), strict=True):
        print(f"{mode:16}{result['each']:9.1f}{result['early']:9.1f}{result['late']:7.1f}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--kernels"]:
            print(json.dumps(time_kernels()))
        case ["--launches", count]:
            print(json.dumps(time_launches(int(count))))
        case given:
            main(given[0] if given else "1000000")
