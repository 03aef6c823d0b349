"""How tight and how fast the pool is, beside cudaMallocAsync, PyTorch and CuPy.

Usage: memory.py [TRACE.csv.xz ...]. A trace has the columns op,id,bytes,stream; those in traces/
are the allocations of PyTorch workloads. Each allocator runs in processes of its own, which take
turns, and a figure is their median. Peers that are not installed, or have no GPU, are left out. On
the CPU no memory is touched, so a device may be larger than RAM: set ANYHIP_DEVICES=cpu@64GiB.

Targets: peak reserved within 1.02 times peak live, and 1.05 with the streams 1,000 calls behind; a
warm replay faster than every peer's; a same-size pair within a quarter of CuPy's time; and a cost
per call within 2 times from 1,000 to 1,000,000 live blocks and from 1 to 1,000 streams.
"""

import gc
import json
import lzma
import os
import random
import statistics
import subprocess
import sys
import threading
import time
import timeit
from collections import deque
from pathlib import Path

TURNS, WARM_PASSES = 3, 3
LAG, GATE_EVERY = 1000, 100
# Live blocks, how many of them change, and streams. The last also measures the host's caches.
SCALES = {
    "1,000 blocks": (1000, 1000, 1),
    "1,000 blocks, 1,000 streams": (1000, 1000, 1000),
    "1,000,000 blocks, 1,000 change": (1_000_000, 1000, 1),
    "1,000,000 blocks, all change": (1_000_000, 1_000_000, 1),
}


# Each allocator offers the same few things. `replay` is written out in each, so that none pays
# for a wrapper: `calls` holds (block, size, stream), and a size of 0 frees the block.


class Anyhip:
    def __init__(self):
        import anyhip

        self.hip = anyhip
        self.pool = anyhip.Pool()
        self.pair = "allocate(1 << 20).free()", {"allocate": self.pool.allocate}

    def stream(self):
        return self.hip.Stream(blocking=False)

    def replay(self, calls, live):
        allocate = self.pool.allocate
        for block, size, stream in calls:
            if size:
                live[block] = allocate(size, stream)
            else:
                live.pop(block).free()

    def reserved_peak(self):
        return self.pool.stats().reserved_peak

    def reset(self):
        self.hip.synchronize()
        self.pool.trim()
        self.__init__()


class MallocAsync:
    def __init__(self):
        from cuda.bindings import driver

        self.driver = driver
        self.call(driver.cuInit, 0)
        self.call(driver.cuCtxSetCurrent, self.call(driver.cuDevicePrimaryCtxRetain, 0))
        self.pool = self.call(driver.cuDeviceGetDefaultMemPool, 0)
        self.set("RELEASE_THRESHOLD", (1 << 64) - 1)
        names = {"allocate": driver.cuMemAllocAsync, "free": driver.cuMemFreeAsync}
        self.pair = "free(allocate(1 << 20, on)[1], on)", {**names, "on": self.stream()}

    def call(self, function, *arguments):
        status, *results = function(*arguments)
        assert not status, status
        return results[0] if results else None

    def attribute(self, name):
        return getattr(self.driver.CUmemPool_attribute, f"CU_MEMPOOL_ATTR_{name}")

    def set(self, name, value):
        value = self.driver.cuuint64_t(value)
        self.call(self.driver.cuMemPoolSetAttribute, self.pool, self.attribute(name), value)

    def stream(self):
        return self.call(self.driver.cuStreamCreate, 1)

    def replay(self, calls, live):
        allocate, free = self.driver.cuMemAllocAsync, self.driver.cuMemFreeAsync
        for block, size, stream in calls:
            if size:
                live[block] = allocate(size, stream)[1]
            else:
                free(live.pop(block), stream)

    def reserved_peak(self):
        attribute = self.attribute("RESERVED_MEM_HIGH")
        return int(self.call(self.driver.cuMemPoolGetAttribute, self.pool, attribute))

    def reset(self):
        self.call(self.driver.cuCtxSynchronize)
        self.call(self.driver.cuMemPoolTrimTo, self.pool, 0)
        self.set("RESERVED_MEM_HIGH", 0)


class PyTorch:
    def __init__(self):
        import torch

        self.cuda = torch.cuda
        self.cuda.init()
        self.allocate = torch._C._cuda_cudaCachingAllocator_raw_alloc
        self.free = torch._C._cuda_cudaCachingAllocator_raw_delete
        self.pair = "free(allocate(1 << 20, 0))", {"allocate": self.allocate, "free": self.free}

    def stream(self):
        return self.cuda.Stream().cuda_stream

    def replay(self, calls, live):
        allocate, free = self.allocate, self.free
        for block, size, stream in calls:
            if size:
                live[block] = allocate(size, stream)
            else:
                free(live.pop(block))

    def reserved_peak(self):
        return self.cuda.max_memory_reserved()

    def reset(self):
        self.cuda.empty_cache()
        self.cuda.reset_peak_memory_stats()


class Expandable(PyTorch):
    def __init__(self):
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
        super().__init__()


class CuPy:
    def __init__(self):
        import cupy

        self.cuda = cupy.cuda
        self.pool = cupy.cuda.MemoryPool()
        self.pair = "allocate(1 << 20)", {"allocate": self.pool.malloc}

    def stream(self):
        return self.cuda.Stream(non_blocking=True)

    def replay(self, calls, live):
        allocate, current = self.pool.malloc, None
        for block, size, stream in calls:
            if not size:
                del live[block]
                continue
            if stream is not current:
                current = stream
                stream.use()
            live[block] = allocate(size)

    def reserved_peak(self):
        return self.pool.total_bytes()  # It releases nothing unless it runs out.

    def reset(self):
        self.pool.free_all_blocks()


ALLOCATORS = {
    "anyhip": Anyhip,
    "cudaMallocAsync": MallocAsync,
    "PyTorch": PyTorch,
    "PyTorch expandable": Expandable,
    "CuPy": CuPy,
}


def load(path, new_stream):
    """A trace's calls, ending with nothing live, and its peak of live bytes."""
    calls, live, streams = [], {}, {}
    total = peak = 0
    for line in lzma.decompress(Path(path).read_bytes()).decode().split()[1:]:
        operation, block, size, stream = line.split(",")
        if stream not in streams:
            streams[stream] = new_stream()
        if operation == "alloc":
            live[block] = max(int(size), 1), streams[stream]
            calls.append((int(block), *live[block]))
            total += live[block][0]
            peak = max(peak, total)
        else:
            total -= live.pop(block)[0]
            calls.append((int(block), 0, streams[stream]))
    return calls + [(int(block), 0, stream) for block, (_, stream) in live.items()], peak


def timed_replay(allocator, calls, live, clock=time.perf_counter):
    start = clock()
    allocator.replay(calls, live)
    return (clock() - start) / len(calls) * 1e6


def lagging_replay(allocator, calls):
    """Replay with gates that hold every stream behind. If the host ever waited, it would hang."""
    streams = {stream for _, _, stream in calls}
    gates, live = deque(), {}
    try:
        for start in range(0, len(calls), GATE_EVERY):
            gates.append(threading.Event())
            for stream in streams:
                stream.call(gates[-1].wait)
            allocator.replay(calls[start : start + GATE_EVERY], live)
            if len(gates) > LAG // GATE_EVERY:
                gates.popleft().set()
                time.sleep(0.0002)  # The streams run up to the next gate.
    finally:
        for gate in gates:
            gate.set()


def churn(allocator, blocks, changing, streams):
    """A timer of replacing random ones of some blocks, while the others stay live."""
    choices = random.Random(0)
    streams = [allocator.stream() for _ in range(streams)]

    def allocation(block):
        return block, 256 * choices.randint(1, 16), streams[block % len(streams)]

    live = {}
    allocator.replay([allocation(block) for block in range(blocks)], live)
    working = choices.sample(range(blocks), changing)
    allocator.resting = live  # Kept apart, so that a huge dictionary's cost is not timed too.
    live = {block: allocator.resting.pop(block) for block in working}
    calls = [
        call
        for block in choices.choices(working, k=20_000)
        for call in ((block, 0, 0), allocation(block))
    ]
    return lambda: timed_replay(allocator, calls, live, time.thread_time)


def measure(name, traces):
    gc.disable()  # As timeit does.
    allocator = ALLOCATORS[name]()
    statement, names = allocator.pair
    times = timeit.repeat(statement, globals=names, number=2000, repeat=51)
    results = {"Allocate and free 1 MiB, µs": {"pair": statistics.median(times) / 2000 * 1e6}}

    def note(table, row, value):
        results.setdefault(table, {})[row] = value

    for path in traces:
        trace = Path(path).name.split(".")[0]
        calls, peak = load(path, allocator.stream)
        allocator.reset()
        note("First replay, µs a call", trace, timed_replay(allocator, calls, {}))
        warm = [timed_replay(allocator, calls, {}) for _ in range(WARM_PASSES)]
        note("Warm replay, µs a call", trace, statistics.mean(warm))
        note("Peak reserved over peak live", trace, allocator.reserved_peak() / peak)
        if name == "anyhip":
            allocator.reset()
            lagging_replay(allocator, calls)
            note(f"The same, {LAG} calls behind", trace, allocator.reserved_peak() / peak)
    if name == "anyhip":
        allocator.reset()
        timers = [churn(Anyhip(), *shape) for shape in SCALES.values()]
        rounds = [[timer() for timer in timers] for _ in range(15)]  # They take turns.
        for row, times in zip(SCALES, zip(*rounds, strict=True), strict=True):
            note("Mixed sizes, µs of CPU a call", row, statistics.median(times))
    return results


def main(arguments):
    if arguments[:1] == ["--only"]:
        print(json.dumps(measure(arguments[1], arguments[2:])))
        return
    traces = arguments or sorted(map(str, Path(__file__).with_name("traces").glob("*.xz")))
    results, names = {}, list(ALLOCATORS)
    for name in names * TURNS:
        if name not in names:
            continue
        print(f"Running {name}", file=sys.stderr, flush=True)
        command = [sys.executable, __file__, "--only", name, *traces]
        child = subprocess.run(command, capture_output=True, text=True)
        if child.returncode == 0:
            results.setdefault(name, []).append(json.loads(child.stdout.splitlines()[-1]))
        elif name == "anyhip":
            sys.exit(child.stderr)
        else:
            names.remove(name)
            print(f"{name} is left out: {child.stderr.strip().rpartition(chr(10))[2]}")
    for table, rows in results["anyhip"][0].items():
        shown = [name for name in names if table in results[name][0]]
        print(f"\n{table:34}" + "".join(f"{name:>20}" for name in shown))
        for row in rows:
            medians = (statistics.median(one[table][row] for one in results[n]) for n in shown)
            print(f"  {row:32}" + "".join(f"{median:20.3f}" for median in medians))


if __name__ == "__main__":
    main(sys.argv[1:])
