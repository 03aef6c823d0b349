"""How much a pool reserves, and how often it calls the driver, on a simulated device."""

import gc
import lzma
import random
from collections import deque

import pytest
from memory.simulated import MiB, simulated_device
from support import TESTS

from anyhip.base.commands import Fill
from anyhip.base.errors import OutOfMemoryError
from anyhip.memory.device import free, memory_of
from anyhip.memory.pool.pool import KEEP_ALL
from anyhip.runtime.stream import Stream

TRACES = sorted((TESTS.parent / "benchmarks/traces").glob("*.xz"))


def replay(pool, trace, lag, scale=1):
    """With a lag, each stream gets some work now and then, and does it that many calls later."""
    streams, live, behind = {}, {}, deque()
    scratch = memory_of(pool.device).allocate(1).address
    for index, line in enumerate(lzma.decompress(trace.read_bytes()).split()[1:]):
        operation, block, size, name = line.split(b",")
        if name not in streams:
            streams[name] = pool.device.create_stream(blocking=False)
        if lag and index % (lag // 10) == 0:
            for stream in streams.values():
                stream.submit(Fill(scratch, 0, 1, 1))
            behind.append({queue: queue.seen[queue] for queue in pool.device.backend.queues})
            for queue, at in behind.popleft().items() if len(behind) > 10 else ():
                queue.run_to(at)
        if operation == b"alloc":
            live[block] = pool.allocate(int(int(size) * scale) or 1, streams[name])
        else:
            live.pop(block).free(streams[name])
    pool.device.drain()
    for allocation in live.values():
        allocation.free(None)
    return index


@pytest.mark.parametrize("trace", TRACES, ids=lambda path: path.name.split(".")[0])
@pytest.mark.parametrize(("lag", "limit"), [(0, 1.02), (1000, 1.05)])
def test_traces_reserve_little_more_than_is_live(trace, lag, limit):
    device = simulated_device(80 << 30)
    pool = memory_of(device).create_pool("test", KEEP_ALL)
    replay(pool, trace, lag)
    before = device.backend.calls
    calls = replay(pool, trace, lag)
    assert pool.reserved_peak <= limit * pool.used_peak
    assert lag or device.backend.calls - before < calls / 100


@pytest.mark.parametrize("scale", [0.71, 1])
def test_a_long_run_moves_far_fewer_chunks_than_its_first_pass(scale):
    pool = memory_of(simulated_device(80 << 30)).create_pool("test", KEEP_ALL)
    (trace,) = [path for path in TRACES if "llama" in path.name]
    moves = []
    for _ in range(30):
        replay(pool, trace, 0, scale)
        moves.append(pool.moves)
    assert (moves[-1] - moves[-11]) / 10 < moves[0] / 3
    assert pool.reserved_peak <= 1.02 * pool.used_peak


def test_many_blocks_of_a_few_chunks_leave_few_holes():
    """Caches that grow by being copied, for requests that come and go, as in a model server."""
    device, choices = simulated_device(80 << 30), random.Random(0)
    pool, stream = memory_of(device).create_pool("test", KEEP_ALL), device.null_stream
    caches = []
    for step in range(300):
        if step % 4 == 0:
            size = choices.randint(MiB // 2, 12 * MiB)
            scratch = pool.allocate(12 * size, stream)
            caches.append([pool.allocate(size, stream) for _ in range(16)])
            scratch.free(stream)
        for block in caches.pop(choices.randrange(20)) if len(caches) > 20 else ():
            block.free(stream)
        for cache in caches:
            for index, block in enumerate(cache):
                cache[index] = pool.allocate(block.size + 8192, stream)
                block.free(stream)
    assert pool.reserved_peak <= 1.04 * pool.used_peak


def test_a_busy_stream_s_old_frees_serve_another():  # POOL-8
    device = simulated_device(4 << 30)
    pool, first = memory_of(device).create_pool("test", KEEP_ALL), device.create_stream(False)
    block, spare = pool.allocate(1 << 30, first), pool.allocate(1, first)
    first.submit(Fill(block.address, 0, 1, 1))
    block.free(first)
    pool.allocate(1, first)
    first.submit(Fill(spare.address, 0, 1, 1))
    device.backend.queues[0].run_to(1)
    pool.allocate(1 << 29, device.create_stream(False))
    assert pool.reserved <= (1 << 30) + 2 * MiB


def test_plain_allocation_seldom_calls_the_driver():
    device = simulated_device(1 << 30)
    memory = memory_of(device)
    free(memory.allocate(64 * MiB).address)
    before = device.backend.calls
    for size in (1, 10 * MiB, 64 * MiB):
        free(memory.allocate(size).address)
    assert device.backend.calls == before
    free(memory.allocate(1 << 30).address)
    assert device.backend.created <= 128 * MiB


def test_a_failed_mapping_leaves_the_pool_as_it_was():  # POOL-16
    device = simulated_device(1 << 30)
    pool, stream = memory_of(device).create_pool("test", KEEP_ALL), device.null_stream
    idle, live = pool.allocate(4 * MiB, stream), pool.allocate(4 * MiB, stream)
    idle.free(stream)
    device.backend.maps_left = 3
    with pytest.raises(OutOfMemoryError):
        pool.allocate(20 * MiB, stream)
    assert (pool.used, pool.reserved, device.backend.created) == (live.size, 8 * MiB, 8 * MiB)
    assert len(device.backend.mapped) == 4
    device.backend.maps_left = -1
    pool.allocate(20 * MiB, stream)
    assert pool.reserved == 24 * MiB


def test_a_pool_takes_no_chunks_that_its_limit_would_refuse():  # POOL-16
    device = simulated_device(20 * MiB)
    memory, stream = memory_of(device), device.create_stream(False)
    giver, taker = memory.create_pool("a", KEEP_ALL), memory.create_pool("b", KEEP_ALL, 10 * MiB)
    blocks = [taker.allocate(MiB, stream) for _ in range(6)]
    for block in blocks[::2]:
        block.free(stream)
    busy = giver.allocate(12 * MiB, stream)
    stream.submit(Fill(busy.address, 0, 1, 1))
    busy.free(stream)
    with pytest.raises(OutOfMemoryError):
        taker.allocate(6 * MiB, stream)
    assert (giver.reserved, taker.reserved) == (12 * MiB, 6 * MiB)


def test_streams_that_come_and_go_leave_nothing_behind():  # POOL-12
    device = simulated_device(1 << 30)
    pool = memory_of(device).create_pool("test", KEEP_ALL)
    for _ in range(1000):
        stream = device.create_stream()
        pool.allocate(4096, stream).free(stream)
        stream.destroy()
    gc.collect()
    assert sum(type(each) is Stream and each.device is device for each in gc.get_objects()) < 50
