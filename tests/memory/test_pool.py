"""Pools and buffers through the Python API, on real devices."""

import gc
import random
import threading

import numpy as np
import pytest
from support import held, run_python

import anyhip as hip

MiB = 1 << 20


@pytest.fixture
def pool(device):
    return hip.Pool()


@pytest.fixture
def streams(device):
    return hip.Stream(blocking=False), hip.Stream(blocking=False)


def words(buffer):
    return hip.Array(buffer, buffer.size // 4, "u4")


def freed(pool, size, stream=None):
    """The address of a block that was allocated and freed again."""
    with pool.allocate(size, stream) as buffer:
        return buffer.address


def test_counters_are_exact(pool):
    first, second = pool.allocate(100), pool.allocate(3 * MiB)
    assert pool.stats() == (3 * MiB + 100, 4 * MiB, 3 * MiB + 100, 4 * MiB)
    second.free()
    del first
    assert pool.stats() == (0, 4 * MiB, 3 * MiB + 100, 4 * MiB)
    pool.reset_peaks()
    assert pool.stats() == (0, 4 * MiB, 0, 0)
    assert pool.allocate(0).address == 0


def test_a_stream_gets_its_latest_free_back(pool, streams):  # POOL-6
    stream = streams[0]
    pool.follow_events = pool.opportunistic = pool.internal_dependencies = False
    with held(stream):
        first, second, third = (pool.allocate(4096, stream) for _ in range(3))
        first.free()
        second.free()
        other = pool.allocate(MiB, stream)
        assert pool.allocate(4096, stream).address == second.address
    assert len({other.address, second.address, third.address}) == 3


@pytest.mark.parametrize("follow", [True, False])
@pytest.mark.parametrize("recorded_after", [True, False])
def test_only_an_event_after_the_free_passes_a_block_on(pool, streams, follow, recorded_after):
    first, second = streams  # POOL-7
    pool.follow_events = follow
    with held(first):
        buffer = pool.allocate(MiB, first)
        event = first.record()
        buffer.free()
        second.wait(first.record() if recorded_after else event)
        reused = pool.allocate(MiB, second).address == buffer.address
    assert reused == (follow and recorded_after)


def test_a_waiter_finds_the_free_among_many_streams(pool):  # POOL-7
    *others, source, waiter = (hip.Stream(blocking=False) for _ in range(32))
    with held(source):
        buffers = [pool.allocate(512, stream) for stream in [source, *others]]
        for stream in others:
            stream.wait(source)
        for buffer in buffers:
            buffer.free()
        waiter.wait(source)
        assert pool.allocate(512, waiter).address == buffers[0].address


@pytest.mark.parametrize("allowed", [True, False])
def test_a_finished_free_serves_any_stream_if_allowed(pool, streams, allowed):  # POOL-8
    pool.opportunistic = allowed
    address = freed(pool, MiB, streams[0])
    streams[0].synchronize()
    assert (pool.allocate(MiB, streams[1]).address == address) == allowed


def test_a_stream_waits_for_a_free_only_in_place_of_running_out(device, streams):  # POOL-8
    first, second = streams
    pool = hip.Pool(max_size=8 * MiB)
    with held(first):
        with pool.allocate(6 * MiB, first) as buffer:
            words(buffer).fill(1, stream=first)
        small = pool.allocate(MiB, second)
        second.synchronize()
        pool.internal_dependencies = False
        with pytest.raises(hip.OutOfMemoryError):
            pool.allocate(6 * MiB, second)
        pool.internal_dependencies = True
        taken = words(pool.allocate(6 * MiB, second))
        taken.fill(2, stream=second)
        assert not second.query()
    assert (taken.numpy() == 2).all()
    assert pool.stats().reserved == 8 * MiB > small.size


def test_a_recycled_block_keeps_its_pending_work(pool, streams):  # POOL-9
    first, second = streams
    with held(first):
        address = freed(pool, 4 * MiB, first)
        assert [freed(pool, 4 * MiB, first) for _ in range(3)] == [address] * 3
        pool.trim()
        assert pool.stats().reserved == 4 * MiB
        assert pool.allocate(4 * MiB, second).address != address


def test_a_buffer_is_freed_after_its_last_use_on_every_stream(pool, streams):
    first, second = streams
    array = words(pool.allocate(4 * MiB, first))
    address = array.address
    with held(second):
        array.fill(1, stream=second)
        del array
        assert pool.stats().used == 0
        other = pool.allocate(4 * MiB, first)
        first.synchronize()  # The free made no stream wait.
        assert other.address != address
    second.synchronize()
    assert pool.allocate(4 * MiB, first).address == address


def test_a_graph_keeps_a_freed_buffer(pool, streams):
    stream = streams[0]
    array = words(pool.allocate(MiB, stream))
    with stream.capture() as graph:
        array.fill(7, stream=stream)
    array.buffer.free()
    assert pool.stats().used == MiB
    graph.launch(stream)
    stream.synchronize()
    del graph
    gc.collect()
    hip.synchronize()
    assert pool.stats().used == 0


def test_synchronizations_and_trims_release_idle_memory(pool, streams):  # POOL-10, POOL-11
    stream = streams[0]
    kept = pool.allocate(100, stream)
    freed(pool, 21 * MiB, stream)
    stream.synchronize()
    assert pool.stats().reserved == 22 * MiB
    pool.trim(17 * MiB)
    assert pool.stats().reserved == 16 * MiB
    pool.release_threshold = 8 * MiB
    stream.record().synchronize()
    assert pool.stats().reserved == 8 * MiB
    pool.release_threshold = 0
    hip.synchronize()
    assert pool.stats().reserved == 2 * MiB
    kept.free()
    hip.synchronize()
    assert pool.stats().reserved == 0


def test_a_pending_free_does_not_hold_its_finished_neighbour(pool, streams):  # POOL-11
    stream = streams[0]
    large, small, last = (pool.allocate(size, stream) for size in (20 * MiB, 256, 512))
    large.free()
    with held(stream):
        small.free()
        last.free()
        pool.trim()
        assert pool.stats().reserved == 2 * MiB


@pytest.mark.parametrize("pending", [True, False])
def test_idle_chunks_move_and_live_blocks_do_not(pool, streams, pending):  # POOL-15
    stream = streams[0]
    arrays = [words(pool.allocate(4 * MiB, stream)) for _ in range(8)]
    with held(stream if pending else streams[1]):
        for value, array in enumerate(arrays):
            array.fill(value, stream=stream)
        del arrays[::2], array
        large = words(pool.allocate(16 * MiB, stream))
        large.fill(99, stream=stream)
        assert pool.stats().reserved == 32 * MiB
    assert [np.unique(each.numpy()).tolist() for each in [*arrays, large]] == [
        [1],
        [3],
        [5],
        [7],
        [99],
    ]


def test_contents_survive_random_use_by_several_streams(pool, streams):
    choices = random.Random(1)
    live = {}
    with held(streams[0]):
        for value in range(200):
            stream = choices.choice(streams)
            live[value] = words(pool.allocate(4 * choices.randint(1, MiB), stream))
            live[value].fill(value, stream=stream)
            if len(live) > 12:
                del live[choices.choice(list(live))]
            if value % 50 == 0:
                pool.trim()
    for value, array in live.items():
        assert (array.numpy() == value).all()


def test_pools_give_each_other_their_idle_memory(devices_variable):  # POOL-16
    run_python(
        """
        import pytest
        import anyhip as hip
        from support import held
        MiB = 1 << 20
        first, second, stream = hip.Pool(name="first"), hip.Pool(), hip.Stream()
        first.allocate(48 * MiB).free()
        second.allocate(48 * MiB).free()
        assert first.stats().reserved == 0
        with held(stream):  # Even while the free is pending, and without blocking the host.
            hip.empty(48 * MiB, "u1", pool=second, stream=stream).fill(1, stream=stream)
            taken = hip.zeros(48 * MiB, "u1", pool=first)
        assert not taken.numpy().any()
        hip.synchronize()
        second.trim()
        before = hip.memory_report()
        with pytest.raises(MemoryError, match="20.00 MiB: of its 64.00 MiB, 48.00 MiB is live, 48"):
            second.allocate(20 * MiB)
        assert hip.memory_report() == before
        assert before[1:] == (64 * MiB, 16 * MiB, (("first", 48 * MiB, 48 * MiB),), {})
        assert "first   48.00 MiB used   48.00 MiB reserved" in str(before)
        """,
        ANYHIP_DEVICES=f"{devices_variable}@64MiB",
    )


def test_buffers_outlive_their_pool_and_stream(device):  # POOL-3, POOL-12
    pool, stream = hip.Pool(name="short-lived"), hip.Stream()
    array = words(pool.allocate(MiB, stream))
    del pool, stream
    array.fill(3)
    assert (array.numpy() == 3).all()
    del array
    hip.synchronize()
    assert "short-lived" not in str(hip.memory_report())


def test_access_from_another_device(pool, device):  # POOL-13
    other = device.ordinal + 1
    assert (pool.access(device.ordinal), pool.access(other)) == ("rw", "")
    array = words(pool.allocate(1024))
    array.fill(4)
    hip.synchronize()
    double = hip.compile("__global__ void f(unsigned* x) { x[threadIdx.x] *= 2; }").kernel("f")
    with hip.Device(other):
        with pytest.raises((TypeError, ValueError)):
            double[1, 256](array)
        pool.set_access(other)
        double[1, 256](array)
    assert (array.numpy() == 8).all()
    with pytest.raises(hip.DeviceError):
        pool.set_access(device.ordinal, "")


def test_bad_input_changes_nothing(pool):
    buffer = pool.allocate(10)
    array = hip.Array(buffer, 10, "u1")
    buffer.free()
    before = pool.stats()
    for error, call in [
        (ValueError, buffer.free),
        (ValueError, array.numpy),
        (ValueError, lambda: pool.allocate(-1)),
        (ValueError, lambda: pool.allocate(-(1 << 80))),
        (TypeError, lambda: pool.allocate(1.5)),
        (TypeError, lambda: pool.allocate(1, stream=3)),
        (MemoryError, lambda: pool.allocate(1 << 50)),
        (MemoryError, lambda: pool.allocate(1 << 80)),
        (MemoryError, lambda: hip.Pool(max_size=1000).allocate(1001)),
        (ValueError, lambda: hip.Pool(max_size=0)),
        (ValueError, lambda: pool.set_access(0, "x")),
        (TypeError, hip.Buffer),
    ]:
        with pytest.raises(error) as caught:
            call()
        assert isinstance(caught.value, hip.Error)
    assert pool.stats() == before


def test_threads_allocate_trim_and_synchronize_together(pool, device):  # LOCK-5
    pool.release_threshold = 0
    wrong = []

    def work(seed):
        choices = random.Random(seed)
        with hip.Stream(device.ordinal, blocking=False) as stream:
            for _ in range(60):
                source = choices.choice([pool, pool, hip.Pool()])
                array = words(source.allocate(4 * choices.randint(1, 600_000)))
                array[-1:].fill(seed)
                choices.choice([pool.trim, stream.synchronize, int])()
                wrong.extend(set(array[-1:].numpy()) - {seed})
        finished.append(seed)

    finished = []
    threads = [threading.Thread(target=work, args=[seed]) for seed in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    hip.synchronize()
    assert (sorted(finished), wrong, pool.stats()[:2]) == ([0, 1, 2, 3], [], (0, 0))


def test_a_freed_buffer_that_is_still_held_stays_freed(pool):
    pool.allocate(64).free()
    old = pool.allocate(64)
    old.free()
    new = pool.allocate(64)
    assert new is not old and new.address == old.address
    with pytest.raises(hip.InvalidValueError, match="twice"):
        old.free()
    assert pool.stats().used == 64
    del old
    new.free()
    del new
    other = pool.allocate(4096)
    assert other.size == pool.stats().used == 4096
    del other
    assert pool.stats().used == 0
