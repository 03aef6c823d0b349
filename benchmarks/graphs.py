"""What graphs cost to build, update and replay on device 0, and how much memory they reserve.

Targets: on NVIDIA, replay within 1.05 times the same graph on the driver, and capture within 1.5
times CuPy's; on the CPU, replay of empty kernels within 0.3 µs a node; building linear up to
100,000 nodes; memory flat over 10,000 updates; ten graphs with 1 GiB of temporaries each within
1.1 GiB. Name parts to run only those: replay, capture, scaling, updates, memory.
"""

import ctypes
import os
import sys
import time
from collections.abc import Callable
from ctypes import byref, c_size_t, c_uint64, c_void_p
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from gpu_launch import Case, compare

import anyhip as hip
from anyhip.compiler.frontend.compiling import compile_source
from anyhip.compiler.targets.nvidia.code import ptx_for
from anyhip.graph.memory.chunks import pool_of

SOURCE = """
extern "C" __global__ void count(int* x) { atomicAdd(x, 1); }
extern "C" __global__ void nothing(int* x) {}
"""
NODES, REPLAYS, TEMPORARY = 100, 10, 1 << 20


class Anyhip:
    """What the shapes below are made of. Lane 0 is the capturing stream."""

    def __init__(self, kernel: hip.Kernel) -> None:
        self.kernel, self.counter = kernel, hip.zeros(1, "i4")
        self.lanes = [hip.current_stream(), *[hip.Stream() for _ in range(NODES)]]

    def launch(self, lane: int = 0, memory: Any = None) -> None:
        self.kernel[1, 1, 0, self.lanes[lane]](self.counter if memory is None else memory)

    def wait(self, lane: int, other: int) -> None:
        self.lanes[lane].wait(self.lanes[other])

    def with_temporary(self) -> None:
        self.launch(0, hip.empty(TEMPORARY // 4, "i4"))

    def case(self, shape: Callable[[Any], None]) -> Case:
        with self.lanes[0].capture() as graph:
            shape(self)

        def replay() -> None:
            for _ in range(REPLAYS):
                graph.launch()
            self.lanes[0].synchronize()

        return replay, lambda: None


class Driver:
    """The same, straight on NVIDIA's driver."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")
        self.call("cuCtxSetCurrent", self.make("cuDevicePrimaryCtxRetain", 0))
        image = ptx_for(compile_source(SOURCE), 70)
        module = self.make("cuModuleLoadDataEx", image, 0, None, None)
        self.kernel = self.make("cuModuleGetFunction", module, b"count")
        self.counter = self.make("cuMemAlloc_v2", c_size_t(4))
        self.event = self.make("cuEventCreate", 2)
        self.lanes = [self.make("cuStreamCreate", 1) for _ in range(NODES + 1)]

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.library, name)(*arguments):
            raise RuntimeError(f"{name} failed with {status}")

    def make(self, name: str, *arguments: object) -> c_void_p:
        made = c_void_p()
        self.call(name, byref(made), *arguments)
        return made

    def launch(self, lane: int = 0, memory: Any = None) -> None:
        arguments = (c_void_p * 1)(ctypes.addressof(memory or self.counter))
        self.call("cuLaunchKernel", self.kernel, *[1] * 6, 0, self.lanes[lane], arguments, None)

    def wait(self, lane: int, other: int) -> None:
        self.call("cuEventRecord", self.event, self.lanes[other])
        self.call("cuStreamWaitEvent", self.lanes[lane], self.event, 0)

    def with_temporary(self) -> None:
        memory = self.make("cuMemAllocAsync", c_size_t(TEMPORARY), self.lanes[0])
        self.launch(0, memory)
        self.call("cuMemFreeAsync", memory, self.lanes[0])

    def case(self, shape: Callable[[Any], None]) -> Case:
        stream, graph = self.lanes[0], c_void_p()
        self.call("cuStreamBeginCapture_v2", stream, 1)
        shape(self)
        self.call("cuStreamEndCapture", stream, byref(graph))
        executable = self.make("cuGraphInstantiateWithFlags", graph, c_uint64(0))
        launch = self.library.cuGraphLaunch

        def replay() -> None:
            for _ in range(REPLAYS):
                launch(executable, stream)
            self.call("cuStreamSynchronize", stream)

        return replay, lambda: None


def chain(maker: Any) -> None:
    for _ in range(NODES):
        maker.launch()


def fan(maker: Any) -> None:
    maker.launch()
    for lane in range(1, NODES - 1):
        maker.wait(lane, 0)
        maker.launch(lane)
    for lane in range(1, NODES - 1):
        maker.wait(0, lane)
    maker.launch()


def temporaries(maker: Any) -> None:
    for _ in range(NODES):
        maker.with_temporary()


def replay(module: hip.Module, is_gpu: bool) -> None:
    makers: dict[str, Any] = {"the driver": Driver()} if is_gpu else {}
    makers["anyhip"] = Anyhip(module.kernel("count" if is_gpu else "nothing"))
    for shape in chain, fan, temporaries:
        cases = {name: maker.case(shape) for name, maker in makers.items()}
        compare(f"Replay of {NODES} kernels, for each: {shape.__name__}", cases, REPLAYS * NODES)


def capture(module: hip.Module, is_gpu: bool) -> None:
    kernel, x, stream = module.kernel("count"), hip.zeros(1, "i4"), hip.current_stream()
    made: list[object] = []

    def ours() -> None:
        with stream.capture() as graph:
            for _ in range(1000):
                kernel[1, 1](x)
        made.append(graph)

    def tidy() -> None:
        made.clear()
        stream.synchronize()

    cases: dict[str, Case] = {}
    if is_gpu and find_spec("cupy"):
        import cupy

        peer, y = cupy.RawKernel(SOURCE, "count"), cupy.zeros(1, "i4")
        peer.compile()
        peer_stream = cupy.cuda.Stream(non_blocking=True)

        def theirs() -> None:
            with peer_stream:
                peer_stream.begin_capture()
                for _ in range(1000):
                    peer((1,), (1,), (y,))
                made.append(peer_stream.end_capture())

        cases["CuPy"] = theirs, tidy
    cases["anyhip"] = ours, tidy
    compare("Capturing and instantiating 1,000 kernels, for each", cases, 1000)


def scaling(module: hip.Module, is_gpu: bool) -> None:
    kernel, x, stream = module.kernel("count"), hip.zeros(1, "i4"), hip.current_stream()

    def build(step: Callable[[], None], count: int) -> float:
        stream.synchronize()  # Frees the graph before.
        start = time.thread_time()
        with stream.capture() as graph:
            for _ in range(count):
                step()
        graph.upload()
        return time.thread_time() - start

    steps = {
        "kernels": (1, lambda: kernel[1, 1](x)),
        "kernels with temporaries": (3, lambda: kernel[1, 1](hip.empty(1, "i4"))),
    }
    for name, (nodes, step) in steps.items():
        print(f"\nBuilding and instantiating a chain of {name}, CPU time for each node")
        for count in 1000, 10_000, 100_000:
            best = min(build(step, count // nodes) for _ in range(2))
            print(f"  {count:<34,}{best / count * 1e6:9.2f} µs")


def updates(module: hip.Module, is_gpu: bool) -> None:
    kernel, x, stream = module.kernel("count"), hip.zeros(2, "i4"), hip.current_stream()
    halves, graph, resident = (x[:1], x[1:]), None, []
    start = time.thread_time()
    for turn in range(11_000):
        with stream.capture(update=graph) as graph:
            for _ in range(4):
                kernel[1, 1](halves[turn % 2])
        graph.launch()
        if turn % 1000 == 999:
            stream.synchronize()
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            resident.append(pages * os.sysconf("SC_PAGE_SIZE"))
    each = (time.thread_time() - start) / 11_000 * 1e6
    assert x.numpy().tolist() == [22_000, 22_000]
    print(f"\nCapturing 4 kernels, updating and launching: {each:.0f} µs of CPU time")
    print(f"  10,000 of those grow resident memory by {(resident[-1] - resident[0]) >> 10} KiB")


def memory(module: hip.Module, is_gpu: bool) -> None:
    results, stream, graphs = hip.zeros(10, "u1"), hip.current_stream(), []
    for index in range(10):
        with stream.capture() as graph:
            quarters = [hip.empty(1 << 28, "u1") for _ in range(4)]
            quarters[-1][-1:].fill(index)
            results[index : index + 1].copy_from(quarters[-1][-1:])
            del quarters
        graphs.append(graph)
    print("\nTen graphs with 1 GiB of temporaries each, run in turn")
    for turn in "first", "second":
        start = time.perf_counter()
        for graph in graphs:
            graph.launch()
        stream.synchronize()
        print(f"  {turn + ' launch':34}{(time.perf_counter() - start) * 1e5:9.0f} µs")
    assert (results.numpy() == np.arange(10)).all()
    print(f"  {'reserved':34}{pool_of(stream.device._core).reserved_peak / 2**30:9.3f} GiB")


def main() -> None:
    parts = {part.__name__: part for part in (replay, capture, updates, memory, scaling)}
    device, module = hip.Device(0), hip.compile(SOURCE)
    print(device.name)
    for name in sys.argv[1:] or parts:
        with hip.Stream(blocking=False):
            parts[name](module, device.kind == "cuda")


if __name__ == "__main__":
    main()
