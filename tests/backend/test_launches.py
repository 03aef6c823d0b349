"""Launches and the kernel library, on every back end."""

import math

import numpy as np
import pytest
from rig import MIB, eventually
from support import run_python

PRELUDE = """
    from anyhip.runtime import process
    from rig import *
    rig = Rig(process.device(0).backend)
"""


@pytest.mark.parametrize(
    ("grid", "block"),
    [(1, 1), (3, 32), (9, 32), (1000, 32), (100_003, 1), ((5, 7, 3), (4, 2, 3)), ((1, 300), 32)],
)
def test_every_thread_runs_once_in_each_launch(rig, grid, block):
    threads = int(np.prod(grid) * np.prod(block))
    counts = rig.host(threads + 1)
    rig.run(*[rig.launch("count", counts, grid=grid, block=block)] * 5)
    assert (counts[:-1] == 5).all() and counts[-1] == 0


def test_queued_launches_keep_their_order_and_their_own_arguments(rig):
    queue, gate, word = rig.queue(), rig.gate(), rig.word("u8")
    rig.run(rig.launch("mix", word, 0))
    queue.submit(gate.wait)
    expected = 0
    for value in range(300):
        queue.submit(rig.launch("mix", word, value))
        expected = (expected * 31 + value) % (1 << 64)
    gate.open()
    rig.finish(queue)
    assert word[0] == expected


def test_large_arguments(rig):
    word = rig.word("u8")
    rig.run(*[rig.launch("sum_large", word, *range(n, n + 500)) for n in range(20)])
    assert word[0] == sum(sum(range(n, n + 500)) for n in range(20))


def test_spinning_kernels_hold_up_only_their_own_queues(rig):  # STR-9
    gate, flags = rig.gate(), [rig.word() for _ in range(3)]
    opener = rig.launch("store", gate.address, 1)
    rig.run(rig.launch("store", flags[0], 0))
    for flag in flags:
        rig.queue().submit(rig.launch("spin", flag, gate.address, grid=4))
    assert eventually(lambda: all(flag[0] for flag in flags))
    rig.run(opener)


def test_resident_blocks_may_wait_for_each_other(rig):
    blocks = rig.cores * 4  # These get a thread each, so even code that takes no turns may wait.
    counter = rig.memory(4)
    rig.run(rig.launch("store", counter, 0), rig.launch("meet", counter, grid=blocks))
    assert rig.read(counter, 1, "u4")[0] == blocks


def test_a_cooperative_grid_synchronizes(rig):
    blocks = rig.cores * rig.function("rotate").resident_blocks(64, 0)
    values, start = rig.memory(4 * blocks), np.arange(blocks, dtype="u4") * 1000
    rig.write(values, start)
    rig.run(rig.launch("rotate", values, 51, grid=blocks, block=64, cooperative=True))
    assert np.array_equal(rig.read(values, blocks, "u4"), np.roll(start, -51) + 51)


def test_threads_that_wait_on_the_clock_wait_together(rig):  # STR-11
    queue, shape = rig.queue(), {"grid": rig.cores * 8, "block": 256}
    rig.run(rig.launch("delay", 0, **shape))
    start = queue.signal(True)
    queue.submit(rig.launch("delay", 100_000_000, **shape))
    stop = queue.signal(True)
    assert eventually(stop.done)  # One after another they would take minutes.
    assert stop.since(start) >= 99


@pytest.mark.parametrize("size", [4, 100, 4096, 40_000, MIB + 4])
def test_heap_blocks_outlive_their_kernel_and_are_reused(rig, size):  # HEAP-1, HEAP-3
    shape = {"grid": min(16, math.ceil(MIB / 8 / size)), "block": 32 if size < 10_000 else 1}
    threads = shape["grid"] * shape["block"]
    blocks, intact = rig.host(threads, "u8"), rig.host(threads)
    for _ in range(10):
        rig.run(rig.launch("heap_allocate", blocks, size, **shape))
        assert (blocks % 16 == 0).all() and len(set(blocks)) == threads
        rig.run(rig.launch("heap_release", blocks, size, intact, **shape))
        assert intact.all()


def test_a_request_that_the_heap_cannot_meet_gives_null(rig):  # HEAP-1
    block = rig.word("u8")
    block[0] = 1
    rig.run(rig.launch("heap_allocate", block, 1 << 50))
    assert block[0] == 0


def test_printed_text_is_out_when_the_wait_ends(devices_variable):
    script = """
    import os
    launch, queue = rig.launch("greet", 40, grid=40), rig.queue()
    os.write(1, b"before\\n")
    queue.submit(launch)
    queue.signal(False).wait()
    os.write(1, b"after\\n")
    os._exit(0)
    """
    lines = run_python(PRELUDE + script, ANYHIP_DEVICES=devices_variable).stdout.splitlines()
    assert (lines[0], lines[-1]) == ("before", "after")
    assert sorted(lines[1:-1]) == sorted(f"block {n} of 40 says hi, 1.50" for n in range(40))


@pytest.mark.parametrize(
    ("launch", "status"),
    [("'store', 64, 1", "hipErrorIllegalAddress"), ("'require', 0", "hipErrorAssert")],
)
def test_a_fault_finishes_every_fence_and_sticks(devices_variable, launch, status):  # STR-10
    script = f"""
    from anyhip.base.errors import FaultError
    faulty, first, second = rig.launch({launch}), rig.queue(), rig.queue()
    gate = rig.gate()
    first.submit(gate.wait)
    first.submit(faulty)
    second.wait(first.signal(False))
    fence = second.signal(False)
    gate.open()
    fence.wait()
    for _ in range(2):
        try:
            rig.backend.raise_fault()
        except FaultError as error:
            print(error.status.name)
    """
    result = run_python(PRELUDE + script, ANYHIP_DEVICES=devices_variable)
    assert result.stdout.split()[-2:] == [status] * 2


@pytest.mark.parametrize(("threads", "blocks"), [(32, 32), (65, 21), (1024, 2)])
def test_a_multiprocessor_holds_as_many_blocks_as_an_a100s(device, rig, threads, blocks):
    if device.properties.capability != (8, 0):
        pytest.skip("other GPUs have other limits")
    assert rig.function("rotate").resident_blocks(threads, 0) == blocks
