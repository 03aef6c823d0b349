"""Element types, as kernels, NumPy and DLPack name them."""

from __future__ import annotations

from sys import intern
from typing import Any

import numpy as np

from anyhip.backend.properties import DLPACK_CUDA, DLPACK_HOST
from anyhip.base.errors import ArgumentError

# DLPack's device types.
HOST, CUDA, PINNED, MANAGED = DLPACK_HOST, DLPACK_CUDA, 3, 13

# DLPack's type code and bits, by name.
KINDS = {
    f"{name}{bits}": (code, bits)
    for code, name, widths in [
        (0, "int", (8, 16, 32, 64)),
        (1, "uint", (8, 16, 32, 64)),
        (2, "float", (16, 32, 64)),
        (4, "bfloat", (16,)),
        (5, "complex", (64, 128)),
    ]
    for bits in widths
} | {"bool": (6, 8)}
NAMES = {kind: name for name, kind in KINDS.items()}

_HALVES = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}
_elements: dict[np.dtype[Any], str] = {}


def element_named(name: str) -> str:
    """The scalar type that kernels see. It is interned, so `is` compares it."""
    return intern(_HALVES.get(name, name))


def element_of(dtype: np.dtype[Any]) -> str:
    """The same for a dtype. A record whose fields are of one type counts as that type."""
    element = _elements.get(dtype)
    if element is None:
        if dtype.hasobject or not dtype.isnative or dtype.subdtype or not dtype.itemsize:
            raise ArgumentError(f"a device cannot hold elements of {dtype!r}")
        kinds = {element_of(dtype[name].base) for name in dtype.names or ()} or {dtype.name}
        element = _elements[dtype] = element_named(kinds.pop() if len(kinds) == 1 else "record")
    return element
