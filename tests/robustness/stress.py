"""Eight threads make mixed calls and check every byte: `python stress.py [CALLS]`."""

import gc
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import perf_counter

import numpy as np

import anyhip as hip

THREADS, ROUNDS = 8, 5
SOURCE = """
__global__ void add(int n, int by, const int* from, int* to) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) to[i] = from[i] + by;
}"""
add = hip.compile(SOURCE).kernel("add")
# Any thread may use these, and any may replace one while the others do.
pools = [hip.Pool(device) for device in hip.all_devices()]
crossroads = [hip.Stream(device) for device in hip.all_devices()]


class Worker:
    """Carries one array from stream to stream and device to device, and knows what it holds."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.calls = 0
        self.stream = hip.Stream()
        self.start()

    def start(self):
        self.value, self.size = 0, self.random.choice([1, 64, 1000, 5000])
        self.array = self.allocate()
        self.array.copy_from(np.arange(self.size, dtype="i4"), stream=self.stream)
        return 2

    def allocate(self):
        pool = self.random.choice([None, pools[self.stream.device.ordinal]])
        return hip.empty(self.size, "i4", stream=self.stream, pool=pool)

    def add(self, source, target):
        add[1, 32, 0, self.stream](self.size, 1, source, target)

    def launch(self):
        result = self.allocate()
        self.add(self.array, result)
        self.array, self.value = result, self.value + 1
        return 3

    def hop(self):
        device = self.random.randrange(len(pools))
        fresh = self.random.random() < 0.5
        stream = hip.Stream(device, blocking=self.random.random() < 0.5) if fresh else None
        stream = stream or crossroads[device]
        stream.wait(self.stream.record())
        self.stream = stream
        result = self.allocate()
        result.copy_from(self.array, stream=stream)
        self.array = result
        return 6

    def replay(self):
        origin, side = (hip.Stream(self.stream.device, blocking=False) for _ in range(2))
        with origin.capture() as graph:
            temporary = hip.empty(self.size, "i4")
            add[1, 32](self.size, 1, self.array, temporary)
            side.wait(origin)
            add[1, 32, 0, side](self.size, 1, temporary, self.array)
            origin.wait(side)
            del temporary
        for _ in range(3):
            graph.launch(self.stream)
        self.value += 6
        return 16

    def churn(self):
        pool = pools[self.stream.device.ordinal]
        pool.allocate(self.random.randrange(6 << 20), self.stream).free()
        self.stream.call(int)
        self.stream.query()
        return 4

    def disturb(self):
        device = self.random.randrange(len(pools))
        choice = self.random.randrange(4)
        if choice == 0:
            pools[device] = hip.Pool(device, release_threshold=self.random.choice([0, None]))
        elif choice == 1:
            pools[device].trim()
        elif choice == 2:
            crossroads[device] = hip.Stream(device)
        else:
            hip.Device(device)._core.drain()  # As `hipFree` does, which a capture does not forbid.
        return 1

    def check(self):
        np.testing.assert_array_equal(self.array.numpy(), np.arange(self.size) + self.value)
        return 1 + self.start()

    def run(self, calls):
        actions = [self.launch, self.hop, self.replay, self.churn, self.disturb, self.check]
        while self.calls < calls:
            self.calls += self.random.choices(actions, [20, 8, 1, 4, 2, 2])[0]()
        self.check()


def footprint():
    """Resident MiB, descriptors, mappings and threads, once everything has been dropped."""
    for _ in range(2):
        gc.collect()
        for device in hip.all_devices():
            device.synchronize()
    assert not any(pool.stats().used for pool in pools)
    resident = int(Path("/proc/self/statm").read_text().split()[1]) >> 8
    mappings = len(Path("/proc/self/maps").read_text().splitlines())
    return resident, len(os.listdir("/proc/self/fd")), mappings, len(os.listdir("/proc/self/task"))


def main(calls):
    began, footprints = perf_counter(), []
    for turn in range(ROUNDS):
        with ThreadPoolExecutor(THREADS) as threads:
            seeds = range(turn * THREADS, (turn + 1) * THREADS)
            list(threads.map(lambda seed: Worker(seed).run(calls // ROUNDS // THREADS), seeds))
        footprints.append(footprint())
    print(f"{calls} calls in {perf_counter() - began:.1f} s; MiB, files, mappings, threads:")
    print(*footprints)
    # Caches of threads and chunks fill during the first rounds.
    for column, slack in zip(zip(*footprints, strict=True), (32, 2, 150, 24), strict=True):
        assert column[-1] <= max(column[:2]) + slack, column


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
