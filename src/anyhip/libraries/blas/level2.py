"""Matrices with vectors. A matrix is full, a band, or a packed triangle (`AP`)."""

from __future__ import annotations

import numpy as np

from anyhip.base.errors import InvalidValueError
from anyhip.libraries.blas.shapes import is_lower, stored, triangle
from anyhip.libraries.call import Call
from anyhip.libraries.operands import Operand


def _vector(call: Call, name: str, length: int, writes: bool = False) -> Operand:
    if not call.values[f"inc{name}"]:
        raise InvalidValueError(f"inc{name} is 0")
    return call.vector(name, length, writes)


def _band(call: Call, *diagonals: int) -> None:
    if min(diagonals) < 0:
        raise InvalidValueError("a band has a negative number of diagonals")
    call.matrix("A", sum(diagonals) + 1, call.n)


def _packed(call: Call, writes: bool) -> Operand:
    return call.vector("AP", call.n * abs(call.n + 1) // 2, writes)


def _square(call: Call, writes: bool = False) -> None:
    if "AP" in call.values:
        _packed(call, writes)
    elif "k" in call.values:
        _band(call, call.k)
    else:
        call.matrix("A", call.n, call.n, writes)


def _multiply(call: Call, inputs: int, outputs: int) -> None:
    call.scalar("alpha")
    call.scalar("beta")
    _vector(call, "x", inputs)
    _vector(call, "y", outputs, writes=True)
    call.run_fortran()


def general(call: Call) -> None:
    if "kl" in call.values:
        _band(call, call.kl, call.ku)
    else:
        call.matrix("A", call.m, call.n)
    _multiply(call, *stored(call.trans, call.n, call.m))


def symmetric(call: Call) -> None:
    _square(call)
    _multiply(call, call.n, call.n)


def triangular(call: Call) -> None:
    _square(call)
    _vector(call, "x", call.n, writes=True)
    call.run_fortran()


def ger(call: Call) -> None:
    call.scalar("alpha")
    _vector(call, "x", call.m)
    _vector(call, "y", call.n)
    call.matrix("A", call.m, call.n, writes=True)
    call.run_fortran()


def update(call: Call) -> None:
    call.scalar("alpha")
    _vector(call, "x", call.n)
    if "y" in call.values:
        _vector(call, "y", call.n)
    _square(call, writes=True)
    call.run_fortran()


def complex_syr2(call: Call) -> None:
    """BLAS has none."""
    alpha, lower = call.scalar("alpha"), is_lower(call.uplo)
    x, y = _vector(call, "x", call.n), _vector(call, "y", call.n)
    a = call.matrix("A", call.n, call.n, writes=True)

    def work() -> None:
        outer = alpha.value() * np.outer(x.array(), y.array())
        np.add(a.array(), outer + outer.T, out=a.array(), where=triangle(lower, len(outer)))

    call.run(work)


def tpttr(call: Call) -> None:
    lower, packed, order = is_lower(call.uplo), _packed(call, False), call.n
    a = call.matrix("A", order, order, writes=True)
    call.run(lambda: np.place(a.array()[0].T, triangle(not lower, order), packed.array()))


def trttp(call: Call) -> None:
    lower, packed, order = is_lower(call.uplo), _packed(call, True), call.n
    a = call.matrix("A", order, order)
    call.run(lambda: packed.assign(a.array()[0].T[triangle(not lower, order)]))
