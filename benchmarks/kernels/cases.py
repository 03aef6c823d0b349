"""The size and the launch shape of each kernel in kernels.h."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

SOURCE = Path(__file__).with_name("kernels.h")
ELEMENTS = 1 << 24  # In each array.


class Case(NamedTuple):
    n: int
    grid: tuple[int, ...]
    block: tuple[int, ...]


def line(n):
    return Case(n, (n // 256,), (256,))


def square(n):
    return Case(n, (n // 16, n // 16), (16, 16))


CASES = {
    "saxpy": line(1 << 24),
    "saxpy_grid_stride": Case(1 << 24, (256,), (256,)),
    "stencil": square(4096),
    "sine": line(1 << 24),
    "matmul_tiled": square(1024),
    "matmul_plain": square(512),
    "reduce_tree": line(1 << 22),
    "reduce_shuffle": line(1 << 22),
    "scan": line(1 << 22),
    "transpose": Case(2048, (64, 64), (32, 8)),
    "histogram": Case(1 << 24, (4096,), (256,)),
    "nbody": line(8192),
    "mandelbrot": square(1024),
    "gather": line(1 << 24),
}


def inputs():
    return np.random.default_rng(0).random((2, ELEMENTS), np.float32)


def require_same(name, result, expected):
    """A few of Mandelbrot's points are on the edge, where rounding decides."""
    wrong = np.count_nonzero(~np.isclose(result, expected, rtol=1e-3, atol=1e-5))
    if wrong > (name == "mandelbrot") * np.count_nonzero(expected) // 100:
        raise SystemExit(f"{name}: {wrong} results differ")
