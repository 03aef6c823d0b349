"""Capturing and replaying from Python."""

import gc
import threading
import weakref

import numpy as np
import pytest
from support import held

import anyhip as hip
from anyhip import Status


def refused(status, call, *arguments):
    with pytest.raises(hip.Error) as caught:
        call(*arguments)
    assert caught.value.status == status
    return str(caught.value)


def in_thread(function, name=None):
    thread = threading.Thread(target=function, name=name)
    thread.start()
    thread.join()


def test_captured_work_runs_only_when_launched(stream, kernels):  # CAP-1
    x = hip.zeros(4, "i4")
    with stream.capture() as graph:
        kernels.add[1, 4](x, 5)
    assert x.numpy().tolist() == [0] * 4
    for _ in range(3):
        graph.launch()
    assert x.numpy().tolist() == [15] * 4


def test_fork_and_join_become_edges(stream, kernels):  # CAP-2
    a, b, c = (hip.zeros(4, "i4") for _ in range(3))
    side = hip.Stream()
    with stream.capture() as graph:
        a.fill(1)
        side.wait(stream)
        kernels.add[1, 4](a, 1)
        kernels.put[1, 4, 0, side](b, 40)
        stream.wait(side)
        kernels.total[1, 4](c, a, b)
    fill, left, right, last = graph.nodes
    assert left.dependencies == right.dependencies == [fill]
    assert last.dependencies == [left, right]
    graph.launch()
    assert c.numpy().tolist() == [42] * 4


def test_repeated_forks_and_joins_add_no_needless_edges(stream):
    x, side = hip.zeros(1, "i4"), hip.Stream()
    with stream.capture() as graph:
        for _ in range(20):
            side.wait(stream)
            x.fill(0, stream=side)
            x.fill(1, stream=side)
            stream.wait(side)
    assert [len(node.dependencies) for node in graph.nodes] == [0] + [1] * 39


def test_branches_run_at_the_same_time(stream, kernels):
    a, b = hip.zeros(1, "i4"), hip.zeros(1, "i4")
    graph = hip.Graph()
    for mine, other in (a, b), (b, a):
        with graph.add():
            kernels.meet[1, 1](mine, other)
    graph.launch()
    assert a.numpy() == b.numpy() == 2


def test_launch_keeps_the_order_of_its_stream(stream, kernels):
    x = hip.zeros(1, "i4")
    with stream.capture() as graph:
        kernels.add[1, 1](x, 1)
    seen = hip.zeros(1, "i4")
    with held(stream):
        x.fill(10)
        graph.launch()
        seen.copy_from(x)
        assert not stream.query()
    assert seen.numpy() == 11


@pytest.mark.parametrize("earlier_launches", [0, 3])
def test_launches_of_one_graph_never_overlap(stream, earlier_launches):
    calls = []
    with stream.capture() as graph:
        stream.call(calls.append, 1)
    for _ in range(earlier_launches):
        graph.launch()
    stream.synchronize()
    other = hip.Stream(blocking=False)
    with held(stream):
        graph.launch()
        graph.launch(other)
        assert not other.query()
        assert len(calls) == earlier_launches
    other.synchronize()
    assert len(calls) == earlier_launches + 2


def test_graph_keeps_alive_what_it_uses(stream, kernels):
    pool = hip.Pool()
    x, result = hip.zeros(4, "i4", pool=pool), hip.zeros(4, "i4")
    with stream.capture() as graph:
        kernels.add[1, 4](x, 2)
        result.copy_from(x)
    del x
    gc.collect()
    assert pool.stats().used
    with held(stream):
        graph.launch()
        del graph
        hip.zeros(4, "i4", pool=pool).fill(-1)
    assert result.numpy().tolist() == [2] * 4
    stream.synchronize()
    assert pool.stats().used == 0


def test_host_function_outlives_its_dropped_graph(stream):
    class Counter:
        def __call__(self):
            calls.append(1)

    calls, function = [], Counter()
    alive = weakref.ref(function)
    with stream.capture() as graph:
        stream.call(function)
    with held(stream):
        graph.launch()
        del graph, function
        stream.query()
        assert alive()
    stream.synchronize()
    assert calls == [1]
    assert alive() is None


def test_graph_that_its_own_host_function_refers_to_is_collected(stream):
    class Solver:
        def step(self):
            pass

    solver = Solver()
    with stream.capture() as solver.graph:
        stream.call(solver.step)
    solver.graph.launch()
    stream.synchronize()
    alive = weakref.ref(solver)
    del solver
    gc.collect()
    assert alive() is None


def test_host_data_is_copied_when_captured(stream):
    data, x = np.arange(4, dtype="i4"), hip.zeros(4, "i4")
    with stream.capture() as graph:
        x.copy_from(data)
    data[:] = 0
    graph.launch()
    assert x.numpy().tolist() == [0, 1, 2, 3]


def test_exception_in_the_block_leaves_every_stream_usable(stream, kernels):
    x, side = hip.zeros(1, "i4"), hip.Stream()
    stream.synchronize()
    with pytest.raises(ZeroDivisionError), stream.capture() as graph:
        side.wait(stream)
        kernels.add[1, 1, 0, side](x, 100)
        1 / 0  # noqa: B018
    for each in side, stream:
        kernels.add[1, 1, 0, each](x, 1)
        each.synchronize()
    assert x.numpy() == 2
    refused(Status.hipErrorStreamCaptureInvalidated, graph.launch)


def test_unjoined_stream_is_named(stream, kernels):  # CAP-3
    x, side = hip.zeros(1, "i4"), hip.Stream()
    with pytest.raises(hip.CaptureError, match="was not joined") as caught, stream.capture():
        side.wait(stream)
        kernels.add[1, 1, 0, side](x, 1)
    assert caught.value.status == Status.hipErrorStreamCaptureUnjoined
    side.synchronize()


def test_broken_capture_names_the_call_and_the_thread(stream):  # CAP-8
    def intrude():
        refused(Status.hipErrorStreamCaptureUnsupported, stream.synchronize)

    with pytest.raises(hip.CaptureError) as caught, stream.capture():
        in_thread(intrude, name="watchdog")
    assert caught.value.status == Status.hipErrorStreamCaptureInvalidated
    assert "hipStreamSynchronize" in str(caught.value)
    assert "watchdog" in str(caught.value)
    stream.synchronize()


def test_two_captures_cannot_be_linked(stream):  # CAP-2
    other = hip.Stream(blocking=False)
    with pytest.raises(hip.CaptureError), stream.capture():
        event = stream.record()
        with pytest.raises(hip.CaptureError), other.capture():
            refused(Status.hipErrorStreamCaptureMerge, other.wait, event)


def test_bad_beginnings(stream):  # CAP-1
    with hip.Device(), stream.capture() as graph:
        refused(Status.hipErrorIllegalState, stream.capture().__enter__)
        refused(Status.hipErrorIllegalState, graph.upload)
    refused(Status.hipErrorInvalidValue, stream.capture(mode="lax").__enter__)


def test_default_stream_cannot_be_captured(device):
    refused(Status.hipErrorStreamCaptureUnsupported, hip.current_stream().capture().__enter__)


@pytest.mark.parametrize("mode", ["global", "thread_local", "relaxed"])
def test_collection_in_any_thread_breaks_no_capture(stream, kernels, mode):
    x = hip.zeros(1, "i4")
    with stream.capture() as old:
        hip.zeros(1000).fill(1)
    old.launch()
    garbage = [hip.zeros(100), hip.Stream(), hip.Event(), hip.Pool().allocate(100), old]
    garbage.append(garbage)
    del old
    with stream.capture(mode=mode) as graph:
        del garbage
        in_thread(lambda: (gc.collect(), hip.current_stream()))
        kernels.add[1, 1](x, 1)
    graph.launch()
    assert x.numpy() == 1
    assert len(graph.nodes) == 1


def test_launch_in_a_capture_embeds_the_graph(stream, kernels):
    x = hip.zeros(1, "i4")
    with stream.capture() as inner:
        kernels.add[1, 1](x, 1)
        kernels.add[1, 1](x, 100)
    inner.nodes[1].enabled = False
    with stream.capture() as outer:
        x.fill(5)
        inner.launch()
        inner.launch()
    del inner
    outer.launch()
    assert x.numpy() == 7
    assert [node.kind for node in outer.nodes] == ["memset", "graph", "graph"]


def test_heap_is_ready_for_graph_nodes_and_survives_launches(stream, kernels):
    slots, values = hip.zeros(2, "u8"), hip.zeros(2, "i4")
    graphs = []
    for index in range(2):
        with stream.capture() as graph:
            kernels.take[1, 1](slots[index:], 7 + index)
        graphs.append(graph)
    for graph in graphs:
        graph.launch()
    for index in range(2):
        kernels.give[1, 1](slots[index:], values[index:])
    assert values.numpy().tolist() == [7, 8]


def test_graph_spans_devices(stream, kernels):
    here = hip.zeros(4, "i4")
    for other in hip.all_devices():
        if other == stream.device:
            continue
        far = hip.Stream(other, blocking=False)
        there = hip.zeros(4, "i4", stream=far)
        far.synchronize()
        with stream.capture() as graph:
            kernels.put[1, 4](here, 1)
            far.wait(stream)
            with far:
                there.copy_from(here)
                kernels.add[1, 4](there, 10)
            stream.wait(far)
            here.copy_from(there)
            kernels.add[1, 4](here, 100)
        for each in stream, far:
            graph.launch(each)
            assert here.numpy().tolist() == [111] * 4
