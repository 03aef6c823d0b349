"""Matrices with matrices, but for the general product."""

from __future__ import annotations

import numpy as np

from anyhip.base.errors import InvalidValueError
from anyhip.libraries.blas.shapes import applied, is_lower, stored, triangle
from anyhip.libraries.call import Call, find_routine
from anyhip.libraries.element_types import LETTERS
from anyhip.libraries.operands import HostOperand, Operand


def _square_on_its_side(call: Call) -> None:
    order = call.m if call.side == "SIDE_LEFT" else call.n
    call.scalar("alpha")
    call.matrix("A", order, order)


def symm(call: Call) -> None:
    _square_on_its_side(call)
    call.scalar("beta")
    call.matrix("B", call.m, call.n)
    call.matrix("C", call.m, call.n, writes=True)
    call.run_fortran()


def trsm(call: Call) -> None:
    _square_on_its_side(call)
    call.matrix("B", call.m, call.n, writes=True)
    call.run_fortran()


def trmm(call: Call) -> None:
    """BLAS has it only in place."""
    _square_on_its_side(call)
    b, c = call.matrix("B", call.m, call.n), call.matrix("C", call.m, call.n, writes=True)
    names = ["side", "uplo", "trans", "diag", "m", "n", "alpha", "A", "lda", "C", "ldc"]
    in_place = call.fortran(find_routine(LETTERS[c.element] + "trmm"), names)

    def work() -> None:
        c.assign(b.array())
        in_place()

    call.run(work)


def _rank_operands(call: Call) -> bool:
    """Declare them, and say whether the result is Hermitian."""
    hermitian = "her" in call.entry.function.key
    if call.type_of("C").kind == "c" and call.trans == ("OP_T" if hermitian else "OP_C"):
        raise InvalidValueError(f"trans cannot be {call.trans} here")
    call.scalar("alpha")
    call.scalar("beta")
    for name in "AB" if "B" in call.values else "A":
        call.matrix(name, *stored(call.trans, call.n, call.k))
    call.matrix("C", call.n, call.n, writes=True)
    return hermitian


def rank_update(call: Call) -> None:
    _rank_operands(call)
    call.run_fortran()


def syrkx(call: Call) -> None:
    hermitian, lower, trans = _rank_operands(call), is_lower(call.uplo), call.trans
    alpha, beta, a, b, c = call.operands.values()

    def work() -> None:
        right = applied("OP_C" if hermitian else "OP_T", applied(trans, b.array()))
        result = alpha.value() * (applied(trans, a.array()) @ right)
        if beta.value():
            result += beta.value() * c.array()
        if hermitian:
            np.fill_diagonal(result[0].imag, 0)
        np.copyto(c.array(), result, where=triangle(lower, result.shape[1]))

    call.run(work)


def geam(call: Call) -> None:
    """A matrix whose factor is 0 need not exist."""
    c = call.matrix("C", call.m, call.n, writes=True)
    terms: list[tuple[Operand, str, Operand]] = []
    factors = call.scalar("alpha"), call.scalar("beta")
    for name, factor, trans in zip("AB", factors, (call.transa, call.transb), strict=True):
        if factor.value() if isinstance(factor, HostOperand) else call.values[name]:
            matrix = call.matrix(name, *stored(trans, call.m, call.n))
            if matrix.address == c.address and (trans != "OP_N" or matrix.strides != c.strides):
                raise InvalidValueError(f"C may be {name} only if it has the same layout")
            terms.append((factor, trans, matrix))

    def work() -> None:
        present = [(factor.value(), trans, matrix) for factor, trans, matrix in terms]
        c.assign(sum(by * applied(trans, each.array()) for by, trans, each in present if by))

    call.run(work)


def dgmm(call: Call) -> None:
    left = call.side == "SIDE_LEFT"
    a, x = call.matrix("A", call.m, call.n), call.vector("x", call.m if left else call.n)
    c = call.matrix("C", call.m, call.n, writes=True)
    call.run(lambda: c.assign(a.array() * np.expand_dims(x.array(), 2 if left else 1)))
