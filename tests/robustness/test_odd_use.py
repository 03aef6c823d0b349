"""The Python API, used at awkward moments and in ways that it was not made for."""

import copy
import gc
import pickle
import threading
import weakref

import pytest
from support import run_python

import anyhip as hip
from anyhip.base.lock import Lock

START = """
    import ctypes, gc, signal
    import numpy as np
    import pytest
    import anyhip as hip
    from support import held
    add = hip.compile("__global__ void add(int* p) { *p += 1; }").kernel("add")
    stream, pool, x = hip.Stream(), hip.Pool(), hip.zeros(1, "i4")
"""


@pytest.fixture
def run(devices_variable):
    def run(script):
        assert not run_python(START + script, ANYHIP_DEVICES=devices_variable).stderr

    return run


def test_a_finalizer_may_make_calls_whenever_the_collector_runs(run):
    run("""
    class Holder:
        def __init__(self):
            self.cycle, self.buffer = self, pool.allocate(100, stream)

        def __del__(self):
            self.buffer.free()
            add[1, 1, 0, stream](x)
            stream.synchronize()

    for threshold in range(1, 41):
        gc.set_threshold(threshold)
        for _ in range(10):
            Holder(), hip.zeros(9, stream=stream), stream.record()
            pool.allocate(4 << 20, stream), pool.trim()
    gc.collect()
    assert x.numpy()[0] == 400 and gc.isenabled()
    gc.disable()
    stream.record()
    assert not gc.isenabled()
    """)


def test_a_held_lock_holds_up_only_its_own_threads_collections():
    found, lock = [], Lock()

    def collect():
        cycle = type("Cycle", (), {})()
        cycle.itself, watch = cycle, weakref.ref(cycle)
        del cycle
        gc.collect()
        found.append((gc.isenabled(), watch() is None))

    with lock:
        collect()
        thread = threading.Thread(target=collect)
        thread.start()
        thread.join()
        gc.disable()
    try:
        collect()
    finally:
        gc.enable()
    assert found == [(True, False), (True, True), (False, True)]


def test_an_upload_keeps_its_source_when_ctrl_c_ends_the_wait(run):
    run("""
    large = hip.empty(40 << 20, "u1")
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    sources = [np.ones(40 << 20, "u1")]
    with held(stream), pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        large.copy_from(sources.pop(), stream=stream)
    stream.synchronize()
    """)


def test_ctrl_c_in_a_capture_or_a_compilation_leaves_all_usable(run):
    run("""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    with pytest.raises(KeyboardInterrupt), stream.capture():
        add[1, 1](hip.zeros(1, "i4"))
        signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        slow = "constexpr int f(int n) { return n ? f(n-1) + f(n-1) : 0; } static_assert(!f(60));"
        hip.compile(slow, options=["-fconstexpr-steps=2000000000"])
    add[1, 1, 0, stream](x)
    assert x.numpy()[0] == 1
    """)


def test_objects_outlast_a_device_reset_but_streams_do_not(run):
    run("""
    from anyhip.capi import library
    with stream.capture() as graph:
        add[1, 1](x)
    graph.launch(stream)
    event, buffer = stream.record(), pool.allocate(8, stream)
    assert ctypes.CDLL(library.path()).hipDeviceReset() == 0
    with pytest.raises(hip.Error, match="was destroyed"):
        graph.launch(stream)
    graph.launch(), buffer.free(), event.synchronize()
    assert x.numpy()[0] == 2 and pool.stats().used == 0
    """)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_objects_refuse_to_be_copied(device, duplicate):
    module, pool = hip.compile("__global__ void k() {}"), hip.Pool()
    kernel = module.kernel("k")
    owners = [hip.Stream(), hip.Event(), hip.Graph(), hip.empty(1), pool, pool.allocate(1)]
    for each in module, kernel, kernel[1, 1], *owners:
        with pytest.raises(TypeError, match="pickle"):
            duplicate(each)
    gc.collect()


def test_a_failed_constructor_troubles_no_later_call(device):
    launcher = type(hip.compile("__global__ void k() {}").kernel("k")[1, 1])
    for kind in hip.Stream, hip.Event, hip.Graph, hip.Pool, hip.Array, hip.Buffer, launcher:
        with pytest.raises(TypeError):
            kind("nonsense")
        hip.synchronize()


@pytest.mark.parametrize("kind", [hip.Stream, hip.Event])
def test_a_subclass_that_skips_the_constructor_does_not_crash(device, kind):
    hollow = type("Hollow", (kind,), {"__init__": lambda self: None})()
    for call in hollow.synchronize, hollow.record, lambda: hip.zeros(1, stream=hollow):
        with pytest.raises((AttributeError, TypeError)):
            call()


def test_a_number_is_an_elements_value_and_not_its_bytes(device):
    digits = hip.array([49, 50], "u1")
    assert (int(digits[0]), float(digits[1])) == (49, 50.0)


def test_edges_take_single_nodes(device):
    graph = hip.Graph()
    first, second = graph.add_wait(hip.Event()), graph.add_wait(hip.Event())
    with pytest.raises(hip.ArgumentError):
        graph.connect([first], second)
    assert not second.dependencies


def test_an_addition_knows_its_nodes_although_another_was_removed(device):
    graph, x = hip.Graph(), hip.empty(1)
    old = graph.add_wait(hip.Event())
    with graph.add() as added:
        graph.remove(old)
        x.fill(0)
    assert added == graph.nodes
    assert len(added) == 1
