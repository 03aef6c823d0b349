import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import held

import anyhip as hip

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize(
    "data",
    [
        np.arange(24, dtype="f4").reshape(2, 3, 4),
        np.arange(24).reshape(4, 6).T[::2],
        np.arange(5, dtype=">i2"),
        np.zeros((0, 3)),
        np.complex64(1 + 2j),
        np.array([(1, 2.5)], "i1,f8"),
        [True, False],
    ],
    ids=repr,
)
def test_data_makes_the_round_trip(data):
    array = hip.array(data)
    assert array.shape == np.shape(data) and array.nbytes == np.asarray(data).nbytes
    np.testing.assert_array_equal(array.numpy(), data)
    np.testing.assert_array_equal(np.asarray(hip.array(array)), data)


def test_an_upload_has_read_its_source_when_it_returns():  # COPY-6
    data = np.arange(100)
    with hip.Stream() as stream, held(stream):
        array = hip.array(data)
        data[:] = 0
    np.testing.assert_array_equal(array.numpy(), np.arange(100))


def test_numpy_waits_for_the_writer_and_not_for_the_current_stream():
    writer, busy = hip.Stream(blocking=False), hip.Stream(blocking=False)
    array = hip.zeros(1 << 20, "i4", stream=writer)
    array.fill(5, stream=writer)
    with busy, held(busy):
        assert (array.numpy() == 5).all()


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("u1", 7), ("i2", -2), ("f4", 1.5), ("f8", 0.1), ("c16", 1j), ("i1,i2", (1, 2)), ("S3", b"a")],
)
@pytest.mark.parametrize("length", [0, 1, 37])
def test_fill_sets_exactly_its_view(dtype, value, length):
    array, expected = hip.zeros(length + 2, dtype), np.zeros(length + 2, dtype)
    array[1:-1].fill(value)
    expected[1:-1] = value
    np.testing.assert_array_equal(array.numpy(), expected)


def test_views_share_memory_and_keep_it_alive():
    whole = hip.array(np.arange(12).reshape(3, 4))
    row = whole[-1].reshape(2, -1)
    whole[2:].copy_from([[1, 2, 3, 4]])
    del whole
    gc.collect()
    hip.zeros(12, "i8")
    assert row.numpy().tolist() == [[1, 2], [3, 4]]


def test_a_dropped_array_is_not_reused_under_another_streams_work():
    other, result = hip.Stream(blocking=False), hip.zeros(100, "i4")
    source = hip.array(np.arange(100), "i4")
    hip.synchronize()
    with held(other):
        result.copy_from(source, stream=other)
        del source
        scribbled = [hip.zeros(100, "i4") for _ in range(4)]
        assert not any(each.numpy().any() for each in scribbled)
    np.testing.assert_array_equal(result.numpy(), np.arange(100))


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: hip.empty(-1), ValueError, "negative"),
        (lambda: hip.empty(1.5), TypeError, "a shape is an integer"),
        (lambda: hip.empty(1, object), TypeError, "cannot hold"),
        (lambda: hip.empty(1 << 60), MemoryError, "."),
        (lambda: hip.empty((1 << 60, 1 << 60)), MemoryError, "."),
        (lambda: hip.empty(1, pool=3), TypeError, "expected a Pool"),
        (lambda: hip.empty(4).copy_from([1, 2]), ValueError, r"shape \(2,\) into shape \(4,\)"),
        (lambda: hip.empty(4).copy_from(hip.empty(4, "i8")), TypeError, "int64 to float64"),
        (lambda: hip.empty(4)[::2], ValueError, "contiguous"),
        (lambda: hip.empty(4)[4], IndexError, "4 rows"),
        (lambda: hip.empty(4).reshape(3), ValueError, "size 4"),
        (lambda: hip.Array(hip.empty(4).buffer, 4, "f8", 8), ValueError, "do not fit"),
    ],
)
def test_bad_input_names_the_cause(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_the_demo_gives_the_right_answer(devices_variable, monkeypatch):
    monkeypatch.setenv("ANYHIP_DEVICES", devices_variable)
    demo = Path(__file__).parents[2] / "examples" / "heat.py"
    command = [sys.executable, "-m", "anyhip", "run", demo]
    assert "result    right" in subprocess.check_output(command, text=True)


@pytest.mark.parametrize("size", [(256 << 10) + 1, (1 << 20) - 3, (8 << 20) + 7, (33 << 20) + 1])
def test_threads_copy_host_memory_of_any_size_at_once(size):
    def there_and_back(seed):
        data = np.frombuffer(np.random.default_rng(seed).bytes(size), "u1")
        with hip.Stream(device, blocking=False):
            return all(np.array_equal(hip.array(data).numpy(), data) for _ in range(2))

    device = hip.current_stream().device
    with ThreadPoolExecutor(3) as threads:
        assert all(threads.map(there_and_back, range(3)))
