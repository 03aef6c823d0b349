"""Fails each operation of the seam in turn, and checks that the call above it rolls back."""

import gc
import warnings
from collections import Counter

import numpy as np

import anyhip as hip
from anyhip.backend.seam import Queue
from anyhip.memory.device import memory_of
from anyhip.runtime import process

OPERATIONS = "reserve create map grant pin load queue instantiate unmap release unreserve unpin"
SOURCE = "__device__ int step = 1; __global__ void add(int* x) { x[threadIdx.x] += step; }"


class Injector:
    def __init__(self):
        self.countdown, self.failed, self.ever_failed = 0, None, Counter()

    def wrap(self, name, function):
        def call(*arguments):
            self.countdown -= 1
            if self.countdown == 0:
                self.failed = name
                self.ever_failed[name] += 1
                raise hip.DeviceError(f"injected into {name}")
            result = function(*arguments)
            return FaultyQueue(result) if name == "queue" else result

        return call


injector = Injector()


class FaultyQueue(Queue):
    def __init__(self, inner):
        self.inner = inner

    def submit(self, command):
        injector.wrap("submit", self.inner.submit)(command)

    def signal(self, timed):
        return injector.wrap("signal", self.inner.signal)(timed)

    def wait(self, fence):
        return injector.wrap("wait", self.inner.wait)(fence)

    def close(self):
        self.inner.close()


def again(call, *arguments, **keywords):
    """A call that fails has changed nothing, so making it once more must be as good."""
    try:
        return call(*arguments, **keywords)
    except hip.DeviceError as error:
        assert "injected" in str(error)
        return call(*arguments, **keywords)


def program():
    pool = again(hip.Pool, release_threshold=0)
    first, second, abroad = again(hip.Stream), again(hip.Stream), again(hip.Stream, 1)
    add = hip.compile(SOURCE).kernel("add")
    x = again(hip.array, np.arange(8, dtype="i4"), stream=first, pool=pool)
    hole, kept = (again(pool.allocate, 4 << 20, first) for _ in range(2))
    again(hole.free)
    moved = again(pool.allocate, 8 << 20, first)
    again(add[1, 8, 0, first], x)
    again(second.wait, again(first.record))

    def capture():
        with second.capture() as graph:
            temporary = hip.array(x)
            add[1, 8](temporary)
            x.copy_from(temporary)
            del temporary
        return graph

    graph = again(capture)
    again(graph.launch, second)
    again(graph.launch, hip.current_stream())
    again(abroad.wait, hip.current_stream())
    copy = again(hip.array, x, stream=abroad)
    assert again(copy.numpy).tolist() == list(range(3, 11))
    del kept, moved
    again(pool.trim)


def reserved():
    for _ in range(3):
        gc.collect()
        for device in process.devices():
            device.synchronize()
            memory_of(device).reclaim(True, ())
    holders = [each for device in process.devices() for each in memory_of(device).holders]
    return [(each.name, each.used, each.reserved) for each in holders if each.reserved or each.used]


def main():
    warnings.simplefilter("ignore", ResourceWarning)
    for device in process.devices():
        for name in OPERATIONS.split():
            setattr(device.backend, name, injector.wrap(name, getattr(device.backend, name)))
    program()
    assert reserved() == []
    gc.freeze()
    for turn in range(1, 1000):
        injector.countdown, injector.failed = turn, None
        try:
            program()
            injector.countdown = 0
            assert reserved() == []
        except BaseException as error:
            error.add_note(f"after a failure of {injector.failed} in turn {turn}")
            raise
        if injector.failed is None:
            break
    print(dict(injector.ever_failed))
    assert {"create", "map", "unmap", "load", "queue", "instantiate"} <= set(injector.ever_failed)


if __name__ == "__main__":
    main()
