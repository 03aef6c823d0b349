"""Vectors with vectors. A length below 1 leaves nothing to do, and is no error."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import norm

from anyhip.base.errors import NotSupportedError
from anyhip.libraries.call import Call
from anyhip.libraries.element_types import Array, widened
from anyhip.libraries.operands import Operand

_PART = 1 << 13  # Elements.


def _vector(call: Call, name: str, writes: bool = False) -> Operand:
    """A lone vector is empty unless its increment is positive."""
    is_empty = "y" not in call.values and call.incx <= 0
    vector = call.vector(name, 0 if is_empty else max(call.n, 0), writes)
    if vector.element != call.type_of("x") or vector.element.kind in "iu":
        raise NotSupportedError("the vectors must have one floating-point type")
    return vector


def _reduce(call: Call, reduction: Callable[..., Any], names: str = "x") -> None:
    vectors, result = [_vector(call, name) for name in names], call.scalar("result", writes=True)

    def work() -> None:
        arrays = [widened(each.array()[0]) for each in vectors]
        result.assign(reduction(*arrays) if arrays[0].size else 0)

    call.run(work)


def _magnitudes(x: Array) -> Array:
    """BLAS adds the magnitudes of a complex number's parts."""
    magnitudes: Array = abs(x.real) + abs(x.imag) if x.dtype.kind == "c" else abs(x)
    return magnitudes


def amax(call: Call) -> None:
    _reduce(call, lambda x: np.argmax(_magnitudes(x)) + 1)


def amin(call: Call) -> None:
    _reduce(call, lambda x: np.argmin(_magnitudes(x)) + 1)


def asum(call: Call) -> None:
    _reduce(call, lambda x: _magnitudes(x).sum())


def nrm2(call: Call) -> None:
    _reduce(call, lambda x: norm(x, check_finite=False))


def _in_parts(product: Callable[[Array, Array], Any], x: Array, y: Array) -> Any:
    """One long sum of floats would lose digits that a GPU's tree of sums keeps."""
    parts = [slice(start, start + _PART) for start in range(0, len(x), _PART)]
    return sum(product(x[part], y[part]).item() for part in parts)


def dot(call: Call) -> None:
    _reduce(call, partial(_in_parts, np.dot), "xy")


def dotc(call: Call) -> None:
    _reduce(call, partial(_in_parts, np.vdot), "xy")


def _run(call: Call, results: Callable[..., tuple[Any, ...]], *outputs: Operand) -> None:
    """`results` does for the `Ex` forms what BLAS does for the others. It takes every operand."""
    if "xtype" not in call.values:
        return call.run_fortran()
    operands = list(call.operands.values())

    def work() -> None:
        values = results(*[widened(each.array()).copy() for each in operands])
        for output, value in zip(outputs, values, strict=True):
            output.assign(value)

    call.run(work)


def axpy(call: Call) -> None:
    call.scalar("alpha")
    _vector(call, "x")
    _run(call, lambda alpha, x, y: (alpha * x + y,), _vector(call, "y", writes=True))


def copy(call: Call) -> None:
    _vector(call, "x")
    _run(call, lambda x, y: (x,), _vector(call, "y", writes=True))


def swap(call: Call) -> None:
    _run(call, lambda x, y: (y, x), _vector(call, "x", True), _vector(call, "y", True))


def scal(call: Call) -> None:
    call.scalar("alpha")
    _run(call, lambda alpha, x: (alpha * x,), _vector(call, "x", writes=True))


def rot(call: Call) -> None:
    call.values["stype"] = call.values.get("ctype")
    call.scalar("c")
    call.scalar("s")
    outputs = _vector(call, "x", True), _vector(call, "y", True)
    _run(call, lambda c, s, x, y: (c.real * x + s * y, c.real * y - s.conj() * x), *outputs)


def rotm(call: Call) -> None:
    call.scalar("param", length=5)
    _vector(call, "x", writes=True)
    _vector(call, "y", writes=True)
    call.run_fortran()


def rotg(call: Call) -> None:
    for name in "abcs":
        call.scalar(name, writes=True)
    call.run_fortran()


def rotmg(call: Call) -> None:
    for name in "d1", "d2", "x1":
        call.scalar(name, writes=True)
    call.scalar("y1")
    call.scalar("param", writes=True, length=5)
    call.run_fortran()
