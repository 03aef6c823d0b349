"""Kernels on the CPU device, beside PoCL and plain OpenMP loops.

    python benchmarks/cpu_kernels.py [--cpu-time] [KERNEL ...]

Needs g++ and PoCL (Debian's pocl-opencl-icd). Each time is the best of several runs. On a
machine that has other work, `--cpu-time` counts the CPU time of all threads in place of the clock.
"""

import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
from ctypes import byref, c_int, c_size_t, c_void_p

os.environ["ANYHIP_DEVICES"] = "cpu"
os.environ["OMP_WAIT_POLICY"] = "passive"  # Or its idle threads spin while the others run.

import numpy as np
from kernels.cases import CASES, ELEMENTS, SOURCE, inputs, require_same

import anyhip as hip

CPU_TIME = "--cpu-time" in sys.argv
clock = time.process_time if CPU_TIME else time.perf_counter


class Anyhip:
    def __init__(self, x, y):
        self.module = hip.compile(SOURCE.read_text())
        self.arrays = hip.array(x), hip.array(y), hip.zeros(ELEMENTS, "f4")

    def clear(self):
        self.arrays[2].fill(0)

    def run(self, name, case):
        self.module.kernel(name)[case.grid, case.block](case.n, *self.arrays)
        hip.synchronize()

    def result(self):
        return self.arrays[2].numpy()


class OnHostArrays:
    def __init__(self, x, y):
        # Aligned to pages, as device memory is.
        memory = np.zeros(3 * ELEMENTS + 1024, "f4")
        self.arrays = memory[-memory.ctypes.data % 4096 // 4 :][: 3 * ELEMENTS].reshape(3, -1)
        self.arrays[:2] = x, y
        self.addresses = [c_void_p(array.ctypes.data) for array in self.arrays]

    def clear(self):
        self.arrays[2] = 0

    def result(self):
        return self.arrays[2]


class OpenMP(OnHostArrays):
    def __init__(self, x, y):
        super().__init__(x, y)
        with tempfile.NamedTemporaryFile(suffix=".so") as library:
            flags = ["-O3", "-march=native", "-ffast-math", "-fopenmp", "-fPIC"]
            loops = SOURCE.with_name("loops.cpp")
            # Linking with -ffast-math would turn off denormals for the whole process.
            subprocess.run(["g++", *flags, "-c", loops, "-o", library.name + ".o"], check=True)
            link = ["g++", "-shared", "-fopenmp", library.name + ".o", "-o", library.name]
            subprocess.run(link, check=True)
            os.unlink(library.name + ".o")
            self.library = ctypes.CDLL(library.name)

    def run(self, name, case):
        self.library[name](case.n, *self.addresses)


class PoCL(OnHostArrays):
    def __init__(self, x, y):
        super().__init__(x, y)
        self.cl, self.kernels = ctypes.CDLL("libOpenCL.so.1"), {}
        cpu, use_host_memory = ctypes.c_uint64(2), ctypes.c_uint64(9)
        platforms, count, device = (c_void_p * 8)(), c_int(), c_void_p()
        self.call("clGetPlatformIDs", 8, platforms, byref(count))
        for platform in platforms[: count.value]:
            if not self.cl.clGetDeviceIDs(c_void_p(platform), cpu, 1, byref(device), None):
                break
        context = self.create("Context", None, 1, byref(device), None, None)
        self.queue = self.create("CommandQueue", context, device, ctypes.c_uint64(0))
        text = ctypes.c_char_p(SOURCE.read_bytes())
        self.program = self.create("ProgramWithSource", context, 1, byref(text), None)
        self.call("clBuildProgram", self.program, 0, None, None, None, None)
        size = c_size_t(4 * ELEMENTS)
        self.buffers = [
            self.create("Buffer", context, use_host_memory, size, a) for a in self.addresses
        ]

    def call(self, name, *arguments):
        if status := self.cl[name](*arguments):
            raise SystemExit(f"{name} gave {status}: is PoCL installed?")

    def create(self, what, *arguments):
        function = self.cl["clCreate" + what]
        function.restype = c_void_p
        if not (handle := function(*arguments, None)):
            raise SystemExit(f"clCreate{what} failed")
        return c_void_p(handle)

    def run(self, name, case):
        if name not in self.kernels:
            self.kernels[name] = self.create("Kernel", self.program, name.encode())
            for index, value in enumerate([c_int(case.n), *self.buffers]):
                size = c_size_t(ctypes.sizeof(value))
                self.call("clSetKernelArg", self.kernels[name], index, size, byref(value))
        sizes = c_size_t * len(case.grid)
        shape = None, sizes(*np.multiply(case.grid, case.block)), sizes(*case.block)
        launch = self.queue, self.kernels[name], len(case.grid), *shape
        self.call("clEnqueueNDRangeKernel", *launch, 0, None, None)
        self.call("clFinish", self.queue)


def best_milliseconds(peers, name):
    """The peers take turns, so that a busy machine hurts them alike."""
    best, spent = [float("inf")] * len(peers), [0.0] * len(peers)
    for _ in range(25):
        for index, peer in enumerate(peers):
            if spent[index] < 2:
                start = clock()
                peer.run(name, CASES[name])
                elapsed = clock() - start
                best[index], spent[index] = min(best[index], elapsed), spent[index] + elapsed
    return [1e3 * seconds for seconds in best]


def main(names):
    x, y = inputs()
    peers = [Anyhip(x, y), PoCL(x, y), OpenMP(x, y)]
    print(f"{hip.Device(0).name}, {hip.Device(0).properties.multiprocessors} cores")
    print("milliseconds of CPU time" if CPU_TIME else "milliseconds")
    print(f"{'':18}{'anyhip':>9}{'PoCL':>9}{'OpenMP':>9}{'PoCL/anyhip':>14}{'anyhip/OpenMP':>15}")
    speedups = []
    for name in names or CASES:
        for peer in peers:
            peer.clear()
            peer.run(name, CASES[name])
        for peer in peers[:2]:
            require_same(name, peer.result(), peers[2].result())
        ours, pocl, openmp = best_milliseconds(peers, name)
        speedups.append(pocl / ours)
        print(
            f"{name:18}{ours:9.2f}{pocl:9.2f}{openmp:9.2f}{pocl / ours:14.2f}{ours / openmp:15.2f}"
        )
    print(f"geometric mean of PoCL/anyhip: {statistics.geometric_mean(speedups):.2f}")


if __name__ == "__main__":
    main([word for word in sys.argv[1:] if word != "--cpu-time"])
