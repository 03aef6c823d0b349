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


# Kernels whose narrow or repeated accesses need the most shadow memory. Each covers `x` once.
NARROW = """
using byte = unsigned char;
#define ID (blockIdx.x * blockDim.x + threadIdx.x)
__global__ void bytes(byte* x) { x[ID] = ID; }
__global__ void halves(byte* x) { ((short*)x)[ID] = ID; }
__global__ void bytes_grid_stride(byte* x) { for (int i = ID; i < 1 << 22; i += 1 << 16) x[i] = i; }
__global__ void bytes_in_chunks(byte* x) { for (int i = 0; i < 64; ++i) x[64 * ID + i] = i; }
__global__ void pixels(byte* x) { for (int i = 0; i < 3; ++i) x[3 * ID + i] += i + 1; }
__global__ void bytes_in_squares(byte* x) {
    int row = blockIdx.x / 128 * 16 + threadIdx.x / 16;
    x[row * 2048 + blockIdx.x % 128 * 16 + threadIdx.x % 16] = 1;
}
template <class T> __device__ void smooth(T* x) {
    T sum = x[ID] + x[ID ^ 1] + x[ID ^ 32];
    __syncthreads();
    x[ID] = sum;
}
__global__ void bytes_in_place(byte* x) { smooth(x); }
__global__ void words_in_place(byte* x) { smooth((int*)x); }
__global__ void bytes_scattered(byte* x) { x[ID * 2654435761u % (1 << 22)] = 1; }
"""
NARROW_BLOCKS = {
    "bytes": 16384,
    "halves": 8192,
    "bytes_grid_stride": 256,
    "bytes_in_chunks": 256,
    "pixels": 4096,
    "bytes_in_squares": 16384,
    "bytes_in_place": 16384,
    "words_in_place": 4096,
    "bytes_scattered": 16384,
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


def measure_narrow():
    import anyhip as hip
    from anyhip.runtime.observers import OBSERVERS

    module, x, sizes = hip.compile(NARROW), hip.zeros(1 << 22, "u1"), {}
    for name, blocks in NARROW_BLOCKS.items():
        module.kernel(name)[blocks, 256](x)
        hip.synchronize()
        sizes[name] = OBSERVERS[0].latest_sizes()
    return sizes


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


def in_mode(mode, *arguments):
    command = [sys.executable, "-m", "anyhip", *MODES[mode], __file__, *arguments]
    return json.loads(subprocess.check_output(command, env={**os.environ, "ANYHIP_DEVICES": "cpu"}))


def in_each_mode(*arguments):
    return (in_mode(mode, *arguments) for mode in MODES)


def main(launches):
    plain, *checked = in_each_mode("--kernels")
    ratios = {name: [each[name][0] / plain[name][0] for each in checked] for name in CASES}
    print(f"{'':18}{'plain, ms':>10}{'streams only':>14}{'everything':>12}{'shadow/touched':>16}")
    for name, (few, every) in ratios.items():
        _, shadow, touched = checked[-1][name]
        print(f"{name:18}{plain[name][0]:10.1f}{few:14.1f}{every:12.1f}{shadow / touched:16.2f}")
    few, every = map(geometric_mean, zip(*ratios.values(), strict=True))
    print(f"{'geometric mean':28}{few:14.1f}{every:12.1f}")
    for name, (shadow, touched) in in_mode("everything", "--narrow").items():
        print(f"{name:54}{shadow / touched:16.2f}")
    print(f"\n{launches} launches: us each, and resident MiB after a tenth and after all")
    for mode, result in zip(MODES, in_each_mode("--launches", launches), strict=True):
        print(f"{mode:16}{result['each']:9.1f}{result['early']:9.1f}{result['late']:7.1f}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--kernels"]:
            print(json.dumps(time_kernels()))
        case ["--narrow"]:
            print(json.dumps(measure_narrow()))
        case ["--launches", count]:
            print(json.dumps(time_launches(int(count))))
        case given:
            main(given[0] if given else "1000000")
