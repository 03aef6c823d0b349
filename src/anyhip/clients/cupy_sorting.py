"""CuPy's sorts, with the arguments of `cupy.cuda.thrust`. NumPy does them on the host."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np


def _array(address: int, shape: Sequence[int], dtype: Any) -> Any:
    memory = cupy.cuda.UnownedMemory(address, math.prod(shape) * np.dtype(dtype).itemsize, None)
    return cupy.ndarray(tuple(shape), dtype, cupy.cuda.MemoryPointer(memory, 0))


def sort(dtype: Any, address: int, scratch: int, shape: Sequence[int]) -> None:
    if math.prod(shape):
        values = _array(address, shape, dtype)
        _store(values, np.sort(values.get()))


def argsort(dtype: Any, indices: int, address: int, scratch: int, shape: Sequence[int]) -> None:
    if math.prod(shape):
        order = np.argsort(_array(address, shape, dtype).get(), kind="stable")
        _store(_array(indices, shape, np.intp), order)


def lexsort(dtype: Any, indices: int, keys: int, count: int, length: int) -> None:
    if length:
        order = np.lexsort(_array(keys, (count, length), dtype).get())
        _store(_array(indices, (length,), np.intp), order)


def _store(target: Any, values: Any) -> None:
    target.set(values, cupy.cuda.get_current_stream())
