"""A kernel's second launch takes a short cut, which must keep every rule of the first."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import held

import anyhip as hip

SOURCE = """
__global__ void add(int by, const int* x, int* y) { y[threadIdx.x] += x[threadIdx.x] + by; }
"""


@pytest.fixture
def add(device):
    kernel, x = hip.compile(SOURCE).kernel("add"), hip.zeros(1, "i4")
    kernel[1, 1](0, x, x)
    return kernel


def test_pending_launches_keep_their_own_arguments_and_shapes(add):
    x, y = hip.zeros(4, "i4"), hip.zeros(4, "i4")
    with held(hip.current_stream()):
        for threads in 1, 2, 3, 4:
            add[1, threads](10**threads, x, y)
    assert y.numpy().tolist() == [11110, 11100, 11000, 10000]


def test_bad_launches_are_still_refused(add):
    x, freed = hip.zeros(4, "i4"), hip.zeros(4, "i4")
    add[1, 4](1, x, freed)
    freed.buffer.free()
    for launch, message in [
        (lambda: add[1, 4](1, x, freed), "freed"),
        (lambda: add[1, 4](1 << 31, x, x), "outside"),
        (lambda: add[1, 4](1.5, x, x), "integer"),
        (lambda: add[1, 4](1, x, hip.zeros(4, "f4")), "int32"),
        (lambda: add[1, 4](1, x), "3 values"),
        (lambda: add[1, 4](1, x, y=x), "position"),
        (lambda: add[1, 4096](1, x, x), "block"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            launch()
    add[1, 4](2, x, x)
    assert x.numpy().tolist() == [2] * 4


def test_it_keeps_no_array_and_a_dropped_one_outlasts_its_launch(add):
    pool, other = hip.Pool(), hip.Stream(blocking=False)
    x, y = hip.array([5], "i4", pool=pool), hip.zeros(1, "i4")
    hip.synchronize()
    with held(other):
        add[1, 1, 0, other](1, x, y)
        del x
        assert pool.stats().used == 0
        hip.zeros(1, "i4", pool=pool)
    assert y.numpy().tolist() == [6]


def test_threads_share_a_kernel(add):
    def count(by):
        with hip.Stream(blocking=False):
            x, y = hip.zeros(1, "i4"), hip.zeros(1, "i4")
            for _ in range(2000):
                add[1, 1](by, x, y)
            return y.numpy()[0]

    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(count, range(4))) == [0, 2000, 4000, 6000]
    finally:
        sys.setswitchinterval(before)
