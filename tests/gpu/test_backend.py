"""The NVIDIA back end at the seam, where the driver's own habits would otherwise show."""

import mmap
import os
import random
import shutil
import struct
import subprocess
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from support import run_python

from anyhip.backend.cuda.probe import gpu_count
from anyhip.backend.seam import Access, Step
from anyhip.base.commands import (
    Condition,
    Copy,
    Fill,
    Run,
    WaitValue,
    WriteValue,
    make_launch,
    make_shape,
    python_call,
)
from anyhip.base.errors import Error, OutOfMemoryError, Status

pytestmark = pytest.mark.skipif(not gpu_count(), reason="needs an NVIDIA GPU")

CHUNK = 2 << 20
# append(int* number, int digit) shows in which order launches ran.
PTX = b"""
.version 7.0
.target sm_70
.address_size 64
.visible .global .u32 answer = 42;
.visible .entry append(.param .u64 number, .param .u32 digit) {
    .reg .u64 %address;
    .reg .u32 %value, %digit;
    ld.param.u64 %address, [number];
    ld.param.u32 %digit, [digit];
    ld.u32 %value, [%address];
    mad.lo.u32 %value, %value, 10, %digit;
    st.u32 [%address], %value;
    ret;
}
"""


class Rig:
    """A back end with a queue, a kernel, two chunks of device memory and as much pinned."""

    def __init__(self, mode="direct"):
        from anyhip.backend.cuda.device import CudaBackend

        self.backend = backend = CudaBackend(0, None)
        self.queue = backend.queue(0, mode == "threaded")
        if mode == "shared":
            self.queue.share()
        self.code = backend.load(PTX)
        self.function = self.code.function("append")
        self.device = backend.reserve(2 * CHUNK, 0)
        self.chunks = [backend.create(CHUNK), backend.create(CHUNK)]
        for index, chunk in enumerate(self.chunks):
            backend.map(self.device + index * CHUNK, chunk)
        backend.grant(self.device, 2 * CHUNK, Access.READ_WRITE)
        self.bytes = np.frombuffer(mmap.mmap(-1, 2 * CHUNK), "u1")
        self.words = self.bytes.view("u4")
        self.host = self.bytes.ctypes.data
        backend.pin(self.host, 2 * CHUNK)

    def append(self, digit, word=0, shared=0, cooperative=False):
        shape = make_shape(1, 1, 1, 1, 1, 1, shared, cooperative)
        arguments = struct.pack("Pi", self.host + 4 * word, digit)
        return make_launch(None, self.function, shape, arguments, None)

    def run(self, *commands, queue=None):
        queue = queue or self.queue
        for command in commands:
            queue.submit(command)
        queue.signal(False).wait()
        self.backend.raise_fault()

    def close(self):
        self.run()
        self.queue.close()
        self.backend.unpin(self.host, 2 * CHUNK)
        self.backend.unmap(self.device, 2 * CHUNK)
        for chunk in self.chunks:
            self.backend.release(chunk)
        self.backend.unreserve(self.device, 2 * CHUNK)
        self.code.unload()


@pytest.fixture
def rig():
    rig = Rig()
    yield rig
    rig.close()


@pytest.fixture(params=["direct", "threaded", "shared"])
def any_rig(request):
    rig = Rig(request.param)
    yield rig
    rig.close()


@contextmanager
def gate():
    """A host call that blocks until the end of the block."""
    event = threading.Event()
    command = python_call(event.wait)
    gate.commands.append(command)  # No stream is there to keep it alive.
    try:
        yield command
    finally:
        event.set()


gate.commands = []


def test_launches_take_any_shared_memory_and_may_cooperate(rig):
    most = rig.backend.properties.shared_per_block
    rig.run(rig.append(1), rig.append(2, shared=most), rig.append(3, cooperative=True))
    assert rig.words[0] == 123
    assert rig.function.resident_blocks(32, most) >= 1


def test_foreign_kernels_tell_their_parameters(rig):
    signature = rig.function.signature
    assert [(each.offset, each.size) for each in signature.parameters] == [(0, 8), (8, 4)]
    short = make_launch(None, rig.function, rig.append(1).shape, bytes(8), None)
    with pytest.raises(ValueError, match="12 bytes"):
        rig.queue.submit(short)


def test_variables_and_unknown_symbols(rig):
    rig.run(Copy(rig.host, *rig.code.variable("answer")))
    assert rig.words[0] == 42
    for find in rig.code.function, rig.code.variable:
        with pytest.raises(Error) as refusal:
            find("missing")
        assert refusal.value.status == Status.hipErrorNotFound


def test_bad_ptx_shows_the_log(rig):
    with pytest.raises(Error, match="nonsense") as refusal:
        rig.backend.load(PTX.replace(b"mad.lo.u32", b"nonsense"))
    assert refusal.value.status == Status.hipErrorInvalidImage


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs NVIDIA's compiler")
@pytest.mark.parametrize("form", ["-cubin", "-fatbin"])
def test_images_from_nvcc(rig, tmp_path, form):
    (tmp_path / "append.ptx").write_bytes(PTX)
    target = f"-arch={rig.backend.properties.architecture}"
    subprocess.run(["nvcc", form, target, "append.ptx", "-o", "image"], cwd=tmp_path, check=True)
    code = rig.backend.load((tmp_path / "image").read_bytes())
    rig.function = code.function("append")
    rig.run(rig.append(7))
    code.unload()
    assert rig.words[0] == 7


@pytest.mark.parametrize("replayed", [False, True])
def test_any_pitches_across_chunks(any_rig, replayed):
    rig = any_rig
    device, host = rig.device + CHUNK - 1000, rig.host
    rig.bytes[:4096] = source = np.random.default_rng(0).integers(0, 256, 4096, "u1")
    commands = [
        Fill(device, 0, 4, 4096),
        Copy(device + 1, host + 3, 7, 5, 3, (101, 700), (9, 54)),
        Copy(device + 20, host, 7, 5, 3, (101, 707), (9, 54)),
        Fill(device + 41, 0x04030201, 4, 8, 5, 3, (101, 700)),
        Fill(device + 2400, 0x0605, 2, 6, 4, 2, (10, 100)),
        Copy(host + 4096, device, 4096),
        Copy(host + 8192, host + 4096, 4096),
    ]
    expected = np.zeros(4096, "u1")

    def box(array, start, shape, pitches):
        return np.lib.stride_tricks.as_strided(array[start:], shape, (*pitches, 1))

    box(expected, 1, (3, 5, 7), (700, 101))[:] = box(source, 3, (3, 5, 7), (54, 9))
    box(expected, 20, (3, 5, 7), (707, 101))[:] = box(source, 0, (3, 5, 7), (54, 9))
    box(expected, 41, (3, 5, 8), (700, 101))[:] = [1, 2, 3, 4] * 2
    box(expected, 2400, (2, 4, 6), (100, 10))[:] = [5, 6] * 3
    rig.run(*([Run(chain(rig, commands))] if replayed else commands))
    assert (rig.bytes[8192 : 8192 + 4096] == expected).all()


def chain(rig, commands):
    steps = [Step(command, (index - 1,) if index else ()) for index, command in enumerate(commands)]
    return rig.backend.instantiate(steps)


def test_held_queues_stall_nothing_else(rig):
    """Each of these waits for a stream that is blocked inside the driver."""
    queues = [rig.backend.queue(0) for _ in range(40)]
    with gate() as closed:
        for word, queue in enumerate(queues, 1):
            queue.submit(closed)
            queue.submit(rig.append(5, word))
        for _ in range(3000):
            queues[0].submit(rig.append(0, 99))
        queues[0].submit(Copy(rig.host + 4096, rig.host + 8192, 16))
        Rig().close()
        rig.run(Run(rig.backend.instantiate([Step(rig.append(1, 50 + n), ()) for n in range(40)])))
        fences = [queue.signal(False) for queue in queues]
        for queue in queues:
            queue.close()
        assert not any(fence.done() for fence in fences)
        assert not rig.words[1:41].any()
    for fence in fences:
        fence.wait()
    assert (rig.words[1:41] == 5).all()


def test_order_passes_through_held_queues(any_rig):
    rig = any_rig
    other, seen = rig.backend.queue(-1), []
    look = python_call(lambda: seen.append(int(rig.words[0])))
    start = rig.queue.signal(True)
    with gate() as closed:
        for command in rig.append(1), look, closed, rig.append(2):
            rig.queue.submit(command)
        middle = rig.queue.signal(True)
        assert other.wait(middle)
        other.submit(rig.append(3))
    rig.run(look, rig.append(4), queue=other)
    assert (seen, rig.words[0]) == ([1, 123], 1234)
    assert middle.since(start) > 0


@pytest.mark.parametrize("place", ["host", "device"])
@pytest.mark.parametrize("size", [4, 8])
@pytest.mark.parametrize(
    ("condition", "value", "mask", "closed", "opened"),
    [
        (Condition.AT_LEAST, 5, None, 4, 0xF0000000),
        (Condition.EQUAL, 0x20, 0xF0, 0x30, 0x12F),
        (Condition.AND, 6, 3, 4, 2),
        (Condition.NOR, 1, 3, 2, 4),
    ],
)
def test_value_waits(any_rig, place, size, condition, value, mask, closed, opened):
    rig = any_rig
    address = getattr(rig, place) + 64
    rig.queue.submit(WriteValue(address, closed, size))
    written = rig.queue.signal(False)
    rig.queue.submit(WaitValue(address, value, size, condition, mask))
    passed = rig.queue.signal(False)
    other = rig.backend.queue(0)
    other.wait(written)
    rig.run(*[rig.append(0)] * 200, queue=other)
    assert not passed.done()
    other.submit(WriteValue(address, opened, size))
    passed.wait()


def test_updates_reach_only_later_runs(rig):
    replay = chain(rig, [rig.append(1), None, rig.append(2)])
    run = Run(replay)
    rig.queue.submit(run)
    replay.update(0, None)
    rig.queue.submit(run)
    replay.update(0, rig.append(3))
    with gate() as closed:
        rig.queue.submit(closed)
        rig.queue.submit(run)
        replay.update(1, rig.append(4, cooperative=True))
        rig.queue.submit(run)
        replay.close()
    rig.run()
    assert rig.words[0] == 12_2_32_342


def test_updates_that_the_driver_refuses(rig):
    rig.words[:4] = 1, 2, 3, 4
    replay = chain(rig, [Copy(rig.device, rig.host, 16)])
    rig.run(Run(replay))
    replay.update(0, Copy(rig.host + 16, rig.device, 4, 2, 1, (4, 0), (8, 0)))
    rig.run(Run(replay))
    assert list(rig.words[4:7]) == [1, 3, 0]


@pytest.mark.parametrize("seed", range(20))
def test_updates_leave_the_other_steps_alone(rig, seed):
    choose, count = random.Random(seed), 16
    rig.words[100:200] = range(100)
    rig.run(Copy(rig.device + 4096, rig.host + 400, 400))
    kinds = [choose.choice(["kernel", "fill", "copy"]) for _ in range(count)]

    def write(word, value):
        if not value:
            return None
        if kinds[word] == "kernel":
            return rig.append(value, word + (rig.device - rig.host) // 4)
        if kinds[word] == "fill":
            return Fill(rig.device + 4 * word, value, 4, 4)
        return Copy(rig.device + 4 * word, rig.device + 4096 + 4 * value, 4)

    values = [word + 1 for word in range(count)]
    parents = [
        choose.sample(range(max(n - 3, 0), n), min(n, choose.randrange(3))) for n in range(count)
    ]
    replay = rig.backend.instantiate(
        [Step(write(word, values[word]), tuple(parents[word])) for word in range(count)]
    )
    for _ in range(20):
        rig.run(
            Fill(rig.device, 0, 4, 4 * count), Run(replay), Copy(rig.host, rig.device, 4 * count)
        )
        assert list(rig.words[:count]) == values, (kinds, parents)
        for word in choose.sample(range(count), 3):
            values[word] = choose.choice([0, choose.randrange(100), choose.randrange(100)])
            replay.update(word, write(word, values[word]))


def test_a_blocked_step_holds_up_only_its_descendants(rig):
    sibling = threading.Event()
    finished = python_call(sibling.set)
    with gate() as closed:
        steps = [
            Step(closed, ()),
            Step(rig.append(2), (0,)),
            Step(rig.append(1), ()),
            Step(None, (2,)),
            Step(rig.append(3), (1, 3)),
        ]
        replay = rig.backend.instantiate(steps)
        replay.update(3, finished)
        rig.queue.submit(Run(replay))
        sibling.wait()
        assert rig.words[0] == 1
    rig.run(rig.append(4))
    assert rig.words[0] == 1234


def test_a_threaded_queue_keeps_order_past_its_capacity():
    rig = Rig("threaded")
    digits = [index % 7 for index in range(50_000)]
    rig.run(*map(rig.append, digits))
    assert rig.words[0] == int("".join(map(str, digits[-32:]))) % 2**32
    rig.close()


def test_sharing_a_held_queue_neither_waits_nor_loses_order(rig):
    with gate() as closed:
        rig.queue.submit(closed)
        rig.queue.submit(rig.append(1))
        theirs = rig.backend.wrap(rig.queue.share())
        theirs.submit(rig.append(2))
        theirs.close()
    rig.run(rig.append(3))
    assert rig.words[0] == 123


def test_an_interception_tells_whether_other_work_came(rig):
    theirs, default = rig.backend.wrap(rig.queue.share()), rig.backend.wrap(1)
    assert not rig.backend.intercept(rig.queue)()
    assert not rig.backend.intercept(None)()
    end = rig.backend.intercept(rig.queue)
    assert theirs.captured()
    theirs.adopt_into_capture(rig.append(1))
    assert end()
    end = rig.backend.intercept(None)
    with pytest.raises(Error):
        default.submit(rig.append(2))
    assert end()
    rig.run()
    assert rig.words[0] == 0


@pytest.mark.parametrize("size", [CHUNK // 2 + 1, 2 * CHUNK, 8 * CHUNK, 19 * CHUNK + 12345])
def test_large_pageable_copies(any_rig, size):
    backend, room = any_rig.backend, 20 * CHUNK
    address, memory = backend.reserve(room, 0), backend.create(room)
    backend.map(address, memory)
    backend.grant(address, room, Access.READ_WRITE)
    source = np.random.default_rng(size).integers(1, 256, size, "u1")
    target = np.zeros(size + 2, "u1")
    any_rig.run(
        Copy(address + 3, source.ctypes.data, size), Copy(target.ctypes.data + 1, address + 3, size)
    )
    backend.unmap(address, room)
    backend.release(memory)
    backend.unreserve(address, room)
    assert (target[1:-1] == source).all() and target[0] == target[-1] == 0


def test_an_empty_list_runs(rig):
    rig.run(Run(chain(rig, [])), Run(chain(rig, [None, Copy(0, 0, 0)])), rig.append(1))
    assert rig.words[0] == 1


def test_exported_memory_is_the_same_memory(rig):
    backend = rig.backend
    descriptor, offset = backend.export(rig.chunks[0])
    twin = backend.adopt(descriptor, offset, CHUNK)
    os.close(descriptor)
    address = backend.reserve(CHUNK, CHUNK)
    backend.map(address, twin)
    backend.grant(address, CHUNK, Access.READ)
    rig.run(Fill(rig.device, 9, 4, 4), Copy(rig.host, address, 4))
    backend.unmap(address, CHUNK)
    backend.release(twin)
    backend.unreserve(address, CHUNK)
    assert rig.words[0] == 9


def test_running_out_of_memory(rig):
    assert 0 < rig.backend.available() <= rig.backend.properties.memory
    with pytest.raises(OutOfMemoryError):
        rig.backend.create(1 << 42)


def test_the_callers_context_is_left_alone(rig):
    from cuda.bindings import driver as cu

    _, device = cu.cuDeviceGet(0)
    _, theirs = cu.cuCtxCreate(*([None] if cu.CUDA_VERSION >= 13000 else []), 0, device)
    rig.run(rig.append(1))
    rig.backend.available()
    assert int(cu.cuCtxGetCurrent()[1]) == int(theirs)
    cu.cuCtxDestroy(theirs)
    assert rig.words[0] == 1


def test_a_fault_releases_every_waiter():
    result = run_python(f"""
        import runpy
        globals().update(runpy.run_path({__file__!r}))
        rig = Rig()
        waiting = rig.backend.queue(0)
        waiting.submit(WaitValue(rig.host, 1, 4, Condition.EQUAL))
        rig.queue.submit(rig.append(1, word=(8 - rig.host) // 4))
        called = python_call(lambda: print("called"))
        for queue in rig.queue, waiting:
            try:
                rig.run(called, rig.append(1), queue=queue)
            except Error as error:
                print(error.status.name)
        rig.backend.unpin(rig.host, 2 * CHUNK)
        rig.code.unload()
    """)
    assert result.stdout.split() == ["called", "hipErrorIllegalAddress"] * 2
