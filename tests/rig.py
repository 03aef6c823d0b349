"""Driving one back end through the seam alone."""

import mmap
import struct
import threading
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np

from anyhip.backend.seam import Access
from anyhip.base.commands import Condition, Copy, WaitValue, make_launch, make_shape, python_call
from anyhip.compiler.frontend.compiling import compile_source

MIB = 1 << 20
CHUNK = 2 * MIB


@cache
def bundle():
    return compile_source((Path(__file__).parent / "backend/kernels.hip").read_text())


def address(array):
    return array.ctypes.data


def eventually(condition, seconds=60):
    """Whether the condition comes true. A test that would hang fails instead."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.0005)
    return True


class Gate:
    """A word in pinned memory. `wait` is a command that holds its queue until `open`."""

    def __init__(self, word):
        self._word = word
        self.address = address(word)
        self.wait = WaitValue(self.address, 1, 4, Condition.AT_LEAST)

    def open(self):
        self._word[0] = 1


class Rig:
    """Makes what a test needs. `close` opens every gate, waits, and frees it all."""

    def __init__(self, backend):
        self.backend = backend
        self.cores = backend.properties.multiprocessors
        self._stack = ExitStack()
        self._queues, self._openers, self._commands = [], [], []
        self._code = None
        self._words = iter(self.host(4096, "u8").reshape(-1, 1))

    def close(self):
        for opener in self._openers:
            opener()
        for queue in self._queues:
            self.finish(queue)
            queue.close()
        self._stack.close()

    def queue(self, priority=0):
        self._queues.append(self.backend.queue(priority))
        return self._queues[-1]

    def finish(self, queue):
        assert eventually(queue.signal(False).done)

    def run(self, *commands):
        """Run the commands in order, wait, and report a fault."""
        queue = self.backend.queue(0)
        for command in commands:
            queue.submit(command)
        self.finish(queue)
        queue.close()
        self.backend.raise_fault()

    def host(self, count, dtype="u4"):
        """A pinned array of zeros."""
        size = -(-count * np.dtype(dtype).itemsize // mmap.PAGESIZE) * mmap.PAGESIZE
        array = np.frombuffer(mmap.mmap(-1, size), dtype, count)
        self.backend.pin(address(array), size)
        self._stack.callback(lambda: self.backend.unpin(address(array), size))
        return array

    def word(self, dtype="u4"):
        """A pinned array of one zero. It calls no driver, so work may be held meanwhile."""
        return next(self._words).view(dtype)[:1]

    def gate(self):
        gate = Gate(self.word())
        self._openers.append(gate.open)
        return gate

    def event(self):
        """A `threading.Event` that is set, at the latest, when the test ends."""
        event = threading.Event()
        self._openers.append(event.set)
        return event

    def call(self, function):
        self._commands.append(python_call(function))
        return self._commands[-1]

    def reserve(self, size):
        start = self.backend.reserve(size, CHUNK)
        self._stack.callback(self.backend.unreserve, start, size)
        return start

    def create(self, size):
        physical = self.backend.create(size)
        self._stack.callback(self.backend.release, physical)
        return physical

    def map(self, start, physical):
        self.backend.map(start, physical)
        self.backend.grant(start, physical.size, Access.READ_WRITE)

    def show(self, physical):
        """Map the memory at a new address."""
        start = self.reserve(physical.size)
        self.map(start, physical)
        self._stack.callback(self.backend.unmap, start, physical.size)
        return start

    def memory(self, size):
        """The address of new device memory."""
        return self.show(self.create(-(-size // CHUNK) * CHUNK))

    def read(self, start, count, dtype="u1"):
        array = self.host(count, dtype)
        self.run(Copy(address(array), start, array.nbytes))
        return array

    def write(self, start, values):
        array = self.host(values.size, values.dtype)
        array[:] = values.ravel()
        self.run(Copy(start, address(array), array.nbytes))

    def replay(self, steps):
        replay = self.backend.instantiate(steps)
        self._stack.callback(replay.close)
        return replay

    def function(self, name):
        if self._code is None:
            self._code = self.backend.load(bundle())
            self._stack.callback(self._code.unload)
        return self._code.function(name)

    def launch(self, name, *arguments, grid=1, block=1, shared=0, cooperative=False):
        """A launch of a kernel of `kernels.hip`. An argument is an integer or a pinned array."""
        words = [address(each) if isinstance(each, np.ndarray) else each for each in arguments]
        sizes = [(*np.atleast_1d(each).tolist(), 1, 1)[:3] for each in (grid, block)]
        shape = make_shape(*sizes[0], *sizes[1], shared, cooperative)
        packed = struct.pack(f"{len(words)}Q", *words)
        return make_launch(None, self.function(name), shape, packed, None)
