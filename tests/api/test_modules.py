"""Modules' variables, files and warnings, and timing."""

import re

import numpy as np
import pytest
from support import held

import anyhip as hip

SOURCE = """
__constant__ float factors[2];
namespace state { __device__ int total = 5; }
__managed__ int calls;
__global__ void add() { state::total += factors[0] * factors[1]; ++calls; }
"""


def test_variables_are_read_and_written_in_stream_order(device):
    module = hip.compile(SOURCE)
    assert module.read("state::total", "i4") == 5
    with hip.Stream() as stream:
        with held(stream):
            module.write("factors", [3, 4], "f4")
            module.kernel("add")[1, 1]()
        assert (module.read("state::total", "i4"), module.read("calls", "i4")) == (17, 1)
        assert module.read("factors", "f4").tolist() == [3, 4]


def test_a_wrong_variable_or_size_is_refused(device):
    module = hip.compile(SOURCE)
    with pytest.raises(hip.InvalidValueError, match="It has: calls, factors, state::total"):
        module.read("total", "i4")
    with pytest.raises(hip.InvalidValueError, match="8 bytes"):
        module.write("factors", [3.0, 4.0])
    with pytest.raises(hip.InvalidValueError, match="4 bytes"):
        module.read("calls", "f8")


def test_a_file_finds_its_neighbours_and_its_warnings_name_it(tmp_path):
    folder = tmp_path / "my kernels"
    folder.mkdir()
    (folder / "name.h").write_text("#define NAME twice")
    text = b'\xef\xbb\xbf#include "name.h"\r\n#warning careful\r\n__global__ void NAME() {} // \xe9'
    (folder / "kernel.cu").write_bytes(text)
    for _ in "compiled", "cached":
        with pytest.warns(hip.CompileWarning, match=r"kernel\.cu:2.*careful"):
            assert hip.compile(folder / "kernel.cu").kernel_names == ["twice"]


def test_arrays_are_copied_and_indexed(device):
    values = np.arange(24, dtype="i4").reshape(2, 3, 4)
    array = hip.array(values)
    copy, zeros = array.copy(), hip.zeros_like(array)
    array[1, -1, 1:3].fill(0)
    assert (copy.numpy() == values).all() and int(copy[1, 2, 3]) == 23
    assert array[1, 2].numpy().tolist() == [20, 0, 0, 23]
    assert (zeros.shape, zeros.dtype, zeros.numpy().any()) == (values.shape, values.dtype, False)
    for mistake, error in ((0, 0, 0, 0), IndexError), ((slice(1), 0), hip.InvalidValueError):
        with pytest.raises(error):
            array[mistake]
    with pytest.raises(hip.ArgumentError, match="truth"):
        bool(array)


def test_a_timer_covers_its_block(device):
    source = "__global__ void f(long t) { for (t += wall_clock64(); wall_clock64() < t;) {} }"
    wait = hip.compile(source).kernel("f")
    with hip.Timer() as timer:
        wait[1, 1](2 * device.properties.wall_clock_rate)
    assert timer.milliseconds >= 1.9


def test_the_version():
    assert re.fullmatch(r"\d+\.\d+\.\d+", hip.__version__)
