import pytest

import anyhip as hip
from anyhip.backend.cuda.probe import gpu_count

if not gpu_count():
    pytest.skip("needs a GPU; tests/clients has CuPy on the CPU", allow_module_level=True)
cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.usefixtures("on_gpu")


def stall():
    spin = 'extern "C" __global__ void f() { for (auto t = clock64(); clock64() - t < 1e8;) {} }'
    cupy.RawKernel(spin, "f")((1,), (1,), ())


class OnlyInterface:
    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


@pytest.fixture
def pool(on_gpu):
    allocator = hip.CuPyAllocator()
    with cupy.cuda.using_allocator(allocator):
        yield allocator.pool


@pytest.mark.parametrize("own_stream", [False, True])
@pytest.mark.parametrize("wrap", [cupy.asarray, OnlyInterface])
def test_arrays_are_ordered_both_ways(slow_add, wrap, own_stream):
    with cupy.cuda.Stream(non_blocking=True):
        x, y = cupy.zeros(4, "f4"), cupy.zeros(4, "f4")
        x += 0
        slow_add(0, x, y)
        stall()
        x += 1
        slow_add(10, wrap(x), wrap(y), hip.Stream(blocking=False) if own_stream else None)
        assert y.tolist() == [11] * 4
        with pytest.raises(ValueError, match=r"'x'.*strided"):
            slow_add(1, wrap(x[::2]), y)


@pytest.mark.parametrize("view", [cupy.from_dlpack, cupy.asarray])
def test_an_exported_array_is_ordered_both_ways(slow_add, view):
    with hip.Stream(blocking=False), cupy.cuda.Stream(non_blocking=True):
        array = hip.zeros(4, "f4")
        slow_add(1, array, array)
        seen = view(array)
        assert seen.data.ptr == array.address and seen.tolist() == [1] * 4
        stall()
        seen += 1
        slow_add(1, array, array)
        assert seen.tolist() == [3] * 4


def test_the_pool_serves_cupy(pool):
    x = cupy.arange(1000)
    total = int((x * 2).sum())  # An assert would keep the temporaries.
    assert total == 999_000 and pool.stats().used == x.nbytes
    del x
    assert pool.stats().used == 0 and cupy.empty(0).size == 0
    with pytest.raises(MemoryError):
        cupy.empty(1 << 50)


@pytest.mark.parametrize("used_elsewhere", [False, True])
def test_no_block_is_reused_or_unmapped_under_cupys_kernels(pool, used_elsewhere):
    home, other, third = (cupy.cuda.Stream(non_blocking=True) for _ in range(3))
    with home:
        source, result = cupy.ones(1 << 22, "f4"), cupy.zeros(1 << 22, "f4")
        result += 0 * source
        stall()
        home.synchronize()
    with other if used_elsewhere else home:
        stall()
        result += source
        del source
        pool.trim()
    for stream in [third, home] if used_elsewhere else [third]:
        with stream:
            cupy.zeros(1 << 22, "f4")
    cupy.cuda.Device().synchronize()
    assert bool((result == 1).all())


def test_jax_arrays_are_read_only_inputs(add, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jnp = pytest.importorskip("jax.numpy")
    x, y = jnp.arange(4.0) * 2, hip.zeros(4, "f4")
    add(1, x, y)
    assert y.numpy().tolist() == jnp.from_dlpack(y).tolist() == [1, 3, 5, 7]
    with pytest.raises(ValueError, match=r"'y'.*read-only"):
        add(1, y, x)
