import gc
import weakref

import numpy as np
import pytest

import anyhip as hip


class OnlyDLPack:
    """A producer that offers nothing else, of the time before versions if asked."""

    def __init__(self, array, versioned=True):
        self.__dlpack_device__ = array.__dlpack_device__
        self.__dlpack__ = array.__dlpack__ if versioned else lambda stream: array.__dlpack__()


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDLPack, lambda a: OnlyDLPack(a, False)])
def test_host_arrays_are_written_when_the_launch_returns(on_cpu, slow_add, wrap):
    x, y = np.arange(4, dtype="f4"), np.zeros(4, "f4")
    slow_add(1, wrap(x), wrap(y))
    assert y.tolist() == [1, 2, 3, 4]


def test_unsuitable_arrays_are_refused_by_name(on_cpu, add):
    good, frozen = np.zeros(4, "f4"), np.zeros(4, "f4")
    frozen.flags.writeable = False
    add(1, frozen, good)
    for bad, kind, message in [
        (np.zeros(8, "f4")[::2], ValueError, "strided"),
        (OnlyDLPack(np.zeros(8, "f4")[::2]), ValueError, "strided"),
        (np.zeros((2, 2), "f4").T, ValueError, "strided"),
        (OnlyDLPack(np.zeros(17, "u1")[1:].view("f4")), ValueError, "misaligned"),
        (frozen, ValueError, "read-only"),
        (OnlyDLPack(frozen), ValueError, "read-only"),
        (hip.asarray(frozen)[:], ValueError, "read-only"),
        (np.zeros(4), TypeError, "float32, but got one of float64"),
        (np.zeros(4, ">f4"), TypeError, "cannot hold"),
    ]:
        with pytest.raises(kind, match=f"'y'.*{message}"):
            add(1, good, bad)


class OnlyCopies:
    """A producer that refuses `copy=False`, or ignores it and flags its copy."""

    def __init__(self, array, refuses, versioned):
        self.array, self.refuses, self.versioned = array, refuses, versioned
        self.__dlpack_device__ = array.__dlpack_device__

    def __dlpack__(self, stream=None, max_version=None, copy=None):
        if copy is False and self.refuses:
            raise BufferError("only a copy")
        return self.array.__dlpack__(copy=True, max_version=max_version if self.versioned else None)


@pytest.mark.parametrize("manner", [(True, True), (True, False), (False, True)])
def test_a_producers_copy_is_only_ever_read_at_once(on_cpu, add, manner):
    copies, y = OnlyCopies(np.arange(4, dtype="f4"), *manner), np.zeros(4, "f4")
    add(1, copies, y)
    assert y.tolist() == [1, 2, 3, 4]
    with pytest.raises(ValueError, match=r"'y'.*only a copy"):
        add(1, y, copies)
    with pytest.raises(ValueError, match="only a copy"):
        hip.asarray(copies)
    with pytest.raises(ValueError, match="only a copy"), hip.Stream().capture():
        add(1, copies, y)


def test_a_gpu_refuses_host_memory_and_host_views(on_gpu, add):
    array = hip.array([1, 2, 3, 4], "f4")
    with pytest.raises(ValueError, match=r"'x'.*in host memory"):
        add(1, np.zeros(4, "f4"), array)
    with pytest.raises(BufferError, match="cannot see"):
        memoryview(array)
    assert np.from_dlpack(array, device="cpu").tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("view", [np.from_dlpack, np.asarray, lambda a: np.asarray(memoryview(a))])
def test_a_view_is_the_same_memory_in_both_orders(on_cpu, slow_add, view):
    array = hip.zeros((2, 2), "f4")
    slow_add(1, array, array)
    seen = view(array)
    assert seen.shape == (2, 2) and seen.ctypes.data == array.address and (seen == 1).all()
    slow_add(1, array, array)
    assert (seen == 2).all()
    seen += 1
    assert (array.numpy() == 3).all()


@pytest.mark.parametrize("view", [np.from_dlpack, memoryview, hip.Array.__dlpack__])
def test_memory_lasts_as_long_as_its_export(on_cpu, view):
    pool = hip.Pool()
    array = hip.zeros(100, pool=pool)
    export = view(array)
    array.buffer.free()
    del array
    assert pool.stats().used == 800
    del export
    assert pool.stats().used == 0


def test_launches_are_asynchronous_again_after_the_view(on_cpu):
    array = hip.zeros(4)
    view = np.asarray(array)
    assert array.buffer.resource.foreign_users
    del view
    hip.synchronize()
    assert array.buffer.resource.foreign_users is None


def test_asarray_borrows_without_a_copy(on_cpu, add):
    data = np.zeros((2, 4), "f4")
    array, alive = hip.asarray(data), weakref.ref(data)
    assert array.address == data.ctypes.data and array.shape == (2, 4)
    array[0].fill(2)
    add(1, array[0], array[1])
    assert data.tolist() == [[2] * 4, [3] * 4]
    array[0].copy_from(hip.array([5, 6, 7, 8], "f4"))
    del data
    assert array.numpy()[0].tolist() == hip.array(array)[0].numpy().tolist() == [5, 6, 7, 8]
    del array
    hip.synchronize()
    gc.collect()
    assert alive() is None


def test_a_graph_keeps_host_arrays_and_waits_for_them(on_cpu, slow_add):
    y = np.zeros(4, "f4")
    with hip.Stream().capture() as graph:
        slow_add(1, np.ones(4, "f4"), y)
    assert not y.any()
    graph.launch()
    assert (y == 2).all()


def test_dlpack_options(on_cpu):
    array = hip.array([1, 2], "i2")
    assert np.from_dlpack(array, copy=True).ctypes.data != array.address
    assert not hasattr(array, "__cuda_array_interface__")
    frozen = hip.asarray(np.frombuffer(b"abcd", "u1"))
    assert not np.from_dlpack(frozen).flags.writeable and memoryview(frozen).readonly
    for call in (
        lambda: array.__dlpack__(stream=5),
        lambda: array.__dlpack__(dl_device=(2, 0)),
        hip.zeros(1, "i1,f4").__dlpack__,
        frozen.__dlpack__,
    ):
        with pytest.raises(BufferError):
            call()


def test_cpu_streams_have_no_handle(on_cpu):
    stream = hip.Stream()
    with pytest.raises(hip.NotSupportedError):
        stream.__cuda_stream__()
    with pytest.raises(hip.NotSupportedError):
        hip.Stream.wrap(0, stream.device)
    with pytest.raises(TypeError, match="expected a CUDA stream"):
        hip.Stream.wrap("stream")
    stream.synchronize()
