"""What a launch and a graph replay cost on an NVIDIA GPU, beside the driver and other libraries.

Targets: a four-argument launch from Python within 1.2 times cuLaunchKernel from C, and faster than
cuda.core and CuPy; a replay within 1.05 times the same graph built directly on the driver. With
queue-thread dispatch, a tenth of CuPy's time for the caller and within 1.1 times the driver's rate.
Needs a C compiler and the CUDA headers. A peer that is not installed is left out.
"""

import ctypes
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import anyhip as hip
from anyhip.compiler.frontend.compiling import compile_source
from anyhip.compiler.targets.nvidia.code import ptx_for

SOURCE = """
extern "C" __global__ void saxpy(int n, float a, const float* x, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
"""
N = 256
LAUNCHES = 500  # Fewer than the driver queues, so that the GPU never holds up the host.
NODES, REPLAYS = 100, 20
ROUNDS = 100
SUSTAINED = 10  # Batches in a row, over which the time to wake a queue thread counts for little.
RESULTS: dict[str, dict[str, float]] = {}  # Each comparison's medians, in microseconds.

# Something to time, and what to do afterwards, untimed.
Case = tuple[Callable[[], object], Callable[[], object]]


def compare(title: str, cases: dict[str, Case], operations: int, rounds: int = ROUNDS) -> None:
    """Print each case's median over rounds that take turns, and its ratio to the first case."""
    times: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(rounds):
        for name, (run, finish) in cases.items():
            start = time.perf_counter()
            run()
            times[name].append((time.perf_counter() - start) / operations * 1e6)
            finish()
    medians = RESULTS[title] = {name: statistics.median(each) for name, each in times.items()}
    print(f"\n{title}")
    for name, median in medians.items():
        print(f"  {name:34}{median:9.2f} µs{median / next(iter(medians.values())):7.2f}x")


def finished(case: Case, batches: int) -> None:
    run, finish = case
    for _ in range(batches):
        run()
    finish()


def driver_peer(x: hip.Array, y: hip.Array) -> ctypes.CDLL:
    include = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")
    source = Path(__file__).with_suffix(".c")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "peer.so")
        flags = ["-O2", "-shared", "-fPIC", f"-I{include}"]
        subprocess.run(["cc", *flags, source, "-o", library], check=True)
        ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
        peer = ctypes.CDLL(str(library))
    addresses = ctypes.c_uint64(x.address), ctypes.c_uint64(y.address)
    peer.set_up(ptx_for(compile_source(SOURCE), 70), N, NODES, *addresses)
    return peer


def cupy_launches() -> Case:
    import cupy

    kernel = cupy.RawKernel(SOURCE, "saxpy")
    stream = cupy.cuda.Stream(non_blocking=True)
    n, a, x, y = np.int32(N), np.float32(2), cupy.ones(N, "f4"), cupy.ones(N, "f4")

    def run() -> None:
        with stream:
            for _ in range(LAUNCHES):
                kernel((1,), (N,), (n, a, x, y))

    return run, stream.synchronize


def cuda_core_launches() -> Case:
    from cuda import core

    device = core.Device(0)
    device.set_current()
    options = core.ProgramOptions(arch=f"sm_{device.arch}")
    kernel = core.Program(SOURCE, "c++", options).compile("cubin").get_kernel("saxpy")
    stream = device.create_stream()
    x, y = (device.allocate(4 * N, stream=stream) for _ in "xy")
    n, a, config, launch = (
        np.int32(N),
        np.float32(2),
        core.LaunchConfig(grid=1, block=N),
        core.launch,
    )

    def run() -> None:
        for _ in range(LAUNCHES):
            launch(stream, config, kernel, n, a, x, y)

    return run, stream.sync


def main() -> None:
    if hip.Device(0).properties.kind != "cuda":
        raise SystemExit("device 0 is not an NVIDIA GPU")
    print(hip.Device(0).properties.name)
    saxpy = hip.compile(SOURCE).kernel("saxpy")
    with hip.Stream() as stream:
        x, y = hip.array(np.ones(N, "f4")), hip.zeros(N, "f4")
        peer = driver_peer(x, y)

        def launch(count: int = LAUNCHES) -> None:
            for _ in range(count):
                saxpy[1, N](N, 2.0, x, y)

        def round_trips() -> None:
            for _ in range(LAUNCHES):
                saxpy[1, N](N, 2.0, x, y)
                stream.synchronize()

        threaded, z = hip.Stream(threaded=True), hip.zeros(N, "f4")
        stream.synchronize()

        def launch_threaded() -> None:
            with threaded:
                for _ in range(LAUNCHES):
                    saxpy[1, N](N, 2.0, x, z)

        cases: dict[str, Case] = {
            "cuLaunchKernel from C": (lambda: peer.launch(LAUNCHES), peer.finish),
            "anyhip": (launch, stream.synchronize),
            "anyhip, queue thread": (launch_threaded, threaded.synchronize),
        }
        if find_spec("cuda.core"):
            cases["cuda.core"] = cuda_core_launches()
        if find_spec("cupy"):
            cases["CuPy"] = cupy_launches()
        compare("A launch with four arguments, on the host", cases, LAUNCHES)
        for batches, rounds in (1, ROUNDS), (SUSTAINED, ROUNDS // SUSTAINED):
            whole = {name: (partial(finished, case, batches), int) for name, case in cases.items()}
            count = batches * LAUNCHES
            compare(f"{count:,} such launches, until the GPU has finished", whole, count, rounds)

        cases = {
            "the driver from C": (lambda: peer.round_trips(LAUNCHES), peer.finish),
            "anyhip": (round_trips, stream.synchronize),
        }
        compare("A launch and a synchronization", cases, LAUNCHES)

        with stream.capture() as graph:
            launch(NODES)

        def replay(at_once: int) -> None:
            for _ in range(REPLAYS // at_once):
                for _ in range(at_once):
                    graph.launch()
                stream.synchronize()

        for at_once, how in (REPLAYS, "back to back"), (1, "with a synchronization after each"):
            cases = {
                "the driver from C": (lambda n=at_once: peer.replay(REPLAYS, n), peer.finish),
                "anyhip": (lambda n=at_once: replay(n), stream.synchronize),
            }
            compare(f"A replay of {NODES} kernels in a chain, {how}", cases, REPLAYS)
        assert (y.numpy() == 4 * ROUNDS * (4 * LAUNCHES + 2 * REPLAYS * NODES)).all()


if __name__ == "__main__":
    main()
