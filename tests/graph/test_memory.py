"""Allocation and free nodes, and the graph pool under them."""

import gc

import pytest
from support import held, run_python

import anyhip as hip
from anyhip.graph.memory.chunks import pool_of
from anyhip.space import addresses

MiB = 1 << 20


@pytest.fixture
def pool(device):
    """The device's graph pool, which is empty before and after the test."""
    pool = pool_of(device)

    def empty():
        gc.collect()
        hip.Device(device.ordinal).synchronize()
        assert pool.reserved == pool.used == 0

    empty()
    yield pool
    empty()


def through_temporary(stream, result, value, size=8 * MiB, update=None):
    """A graph that passes a value through the last word of a temporary."""
    with stream.capture(update=update) as graph:
        temporary = hip.empty(size // 4, "i4")
        temporary[-1:].fill(value)
        result.copy_from(temporary[-1:])
        del temporary
    return graph


def test_arrays_made_and_dropped_become_nodes(pool, stream):
    x = hip.zeros(1, "i4")
    graph = through_temporary(stream, x, 7)
    assert [node.kind for node in graph.nodes] == ["mem_alloc", "memset", "memcpy", "mem_free"]
    assert pool.reserved == 0
    graph.launch()
    assert x.numpy() == 7
    assert (pool.used, pool.reserved) == (0, 8 * MiB)


def test_freed_ranges_are_reused_split_merged_and_grown(pool, stream):
    with stream.capture() as graph:
        start = hip.empty(4 * MiB, "u1").address
        halves = [hip.empty(2 * MiB, "u1") for _ in range(2)]
        assert [half.address for half in halves] == [start, start + 2 * MiB]
        del halves[1]
        assert hip.empty(2 * MiB, "u1").address == start + 2 * MiB
        del halves
        assert hip.empty(6 * MiB, "u1").address == start
    graph.launch()
    assert pool.reserved == 6 * MiB


def test_branches_that_may_overlap_share_no_memory(pool, stream):  # GMEM-9
    side = hip.Stream()
    with stream.capture():
        side.wait(stream)
        mine = hip.empty(100).address
        theirs = hip.empty(100, stream=side).address
        assert mine != theirs
        stream.wait(side)
        both = hip.empty(100), hip.empty(100)
        assert {each.address for each in both} == {mine, theirs}


def test_array_is_freed_after_its_use_on_every_branch(pool, stream):
    side = hip.Stream()
    with stream.capture():
        x = hip.empty(100)
        address = x.address
        side.wait(stream)
        x.fill(0, stream=side)
        del x
        other = hip.empty(100)
        assert other.address != address
        stream.wait(side)
        assert hip.empty(100).address == address


def test_array_that_outlives_the_block_is_the_graphs_output(pool, stream, kernels):
    x = hip.zeros(4, "i4")
    with stream.capture() as graph:
        y = hip.empty(4, "i4")
        kernels.total[1, 4](y, x, x)
    y.fill(-1)
    assert y.numpy().tolist() == [-1] * 4
    other = through_temporary(stream, hip.zeros(1, "i4"), 9, 2 * MiB)
    for value in 1, 2:
        x.fill(value)
        graph.launch()
        other.launch()
        assert y.numpy().tolist() == [2 * value] * 4
    del graph, other
    stream.synchronize()
    assert y.numpy().tolist() == [4] * 4
    assert (pool.used, pool.reserved) == (16, 2 * MiB)


def test_graphs_run_in_turn_need_the_memory_of_the_largest(pool, stream):  # GMEM-2
    results = hip.zeros(5, "i4")
    sizes = [4, 16, 8, 16, 2]
    graphs = [
        through_temporary(stream, results[n : n + 1], n + 1, size * MiB)
        for n, size in enumerate(sizes)
    ]
    with held(stream):
        for graph in graphs:
            graph.launch()
        mappings = pool.mappings
        for graph in graphs:
            graph.launch()
    assert pool.mappings == mappings
    assert pool.reserved == 16 * MiB
    assert results.numpy().tolist() == [1, 2, 3, 4, 5]


def test_launch_waits_on_the_device_for_a_chunks_last_user(pool, stream):
    results = hip.zeros(2, "i4")
    first, second = (through_temporary(stream, results[n : n + 1], n + 1) for n in range(2))
    first.launch()
    second.launch()
    other = hip.Stream(blocking=False)
    with held(stream):
        first.launch()
        second.launch(other)
        assert not other.query()
    assert results.numpy().tolist() == [1, 2]
    assert pool.reserved == 8 * MiB


def test_first_launch_takes_no_chunk_that_would_make_it_wait(pool, stream):
    a, b = hip.zeros(1, "i4"), hip.zeros(1, "i4")
    first, second = through_temporary(stream, a, 1), through_temporary(stream, b, 2)
    stream.synchronize()
    with held(stream):
        first.launch()
        second.launch(hip.Stream(blocking=False))
        assert b.numpy() == 2


def test_trimmed_graph_maps_again(pool, stream):
    x = hip.zeros(1, "i4")
    graph = through_temporary(stream, x, 3)
    with held(stream):
        graph.launch()
        pool.reclaim(wait=False)
        assert pool.used == pool.reserved == 8 * MiB
    stream.synchronize()
    pool.reclaim(wait=False)
    assert pool.reserved == 0
    x.fill(0)
    graph.launch()
    assert x.numpy() == 3


def test_updates_and_dropped_graphs_leave_nothing(pool, stream):
    x = hip.zeros(1, "i4")
    graph = through_temporary(stream, x, 0)
    for value in range(20):
        through_temporary(stream, x, value, update=graph)
        graph.launch()
        assert x.numpy() == value
        if value == 2:
            ranges, reserved = len(addresses.ranges()), pool.reserved
    assert (len(addresses.ranges()), pool.reserved) == (ranges, reserved)


def test_array_of_an_open_capture_is_refused_to_other_streams(pool, stream, kernels):
    side = hip.Stream()
    with stream.capture():
        x = hip.empty(4, "i4")
        with pytest.raises(hip.CaptureError, match="no memory until"):
            kernels.put[1, 4, 0, side](x, 1)
    kernels.put[1, 4, 0, side](x, 2)
    assert x.numpy().tolist() == [2] * 4


def test_failed_capture_keeps_only_the_arrays_that_survive_it(pool, stream):
    with pytest.raises(KeyError), stream.capture():
        survivor = hip.empty(4, "i4")
        hip.empty(8 * MiB, "u1")
        raise KeyError
    survivor.fill(3)
    assert survivor.numpy().tolist() == [3] * 4
    assert (pool.used, pool.reserved) == (16, 2 * MiB)


def test_graph_with_memory_nodes_refuses_what_would_break_reuse(pool, stream):  # GMEM-8
    graph = through_temporary(stream, hip.zeros(1, "i4"), 0)
    nodes = graph.nodes
    for edit in graph.clone, lambda: graph.remove(nodes[0]), lambda: graph.disconnect(*nodes[:2]):
        with pytest.raises(hip.NotSupportedError):
            edit()


def test_pools_and_graphs_take_back_each_others_idle_memory(devices_variable):
    run_python(
        """
        import anyhip as hip, pytest
        from anyhip.graph.memory.chunks import pool_of

        MiB = 1 << 20
        with hip.Stream() as stream:
            pool = hip.Pool()
            pool.allocate(48 * MiB)
            with stream.capture() as graph:
                hip.zeros(48 * MiB, "u1")
            graph.launch()
            assert pool.stats().reserved == 0
            stream.synchronize()
            buffer = pool.allocate(48 * MiB)
            with pytest.raises(hip.OutOfMemoryError):
                graph.launch()
            assert pool_of(stream.device._core).reserved == 0
            buffer.free()
            graph.launch()
            stream.synchronize()
        """,
        ANYHIP_DEVICES=f"{devices_variable}@64MiB",
    )


def test_without_mapping_a_node_takes_its_memory_when_added(devices_variable):  # GMEM-3
    run_python(
        """
        import anyhip as hip
        from anyhip.graph.memory.chunks import pool_of

        with hip.Stream() as stream:
            pool, x, graphs = pool_of(stream.device._core), hip.zeros(1, "u1"), []
            for count in 1, 2:
                with stream.capture() as graph:
                    temporary = hip.empty(4 << 20, "u1")
                    assert pool.reserved == count * 4 << 20
                    temporary.fill(count)
                    x.copy_from(temporary[-1:])
                    del temporary
                graphs.append(graph)
                graph.launch()
                assert x.numpy() == count
            assert pool.reserved == 8 << 20
            del graph, graphs
            stream.synchronize()
            assert pool.reserved == 0
        """,
        ANYHIP_DEVICES=devices_variable,
        HIP_MEM_POOL_USE_VM="0",
    )
