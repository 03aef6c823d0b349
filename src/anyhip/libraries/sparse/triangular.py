"""Triangular solves. Entries in the other triangle are ignored."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from anyhip.base.errors import InvalidValueError, NotSupportedError
from anyhip.libraries.call import Call
from anyhip.libraries.element_types import LETTERS, Array
from anyhip.libraries.sparse import loops
from anyhip.libraries.sparse.descriptors import Info, dense_parameter, spelled_out
from anyhip.libraries.sparse.jobs import Job, asks_for_size
from anyhip.libraries.sparse.layouts import (
    Sparse,
    oriented,
    require_product,
    require_type,
    shape_of,
)
from anyhip.libraries.sparse.storage import Matrix, Stored, applied


def solve(call: Call) -> None:
    """The generic API's three steps."""
    a, b, c = call.A.layout, call.B.layout, call.C.layout
    job, operation = Job(call), call.values.get("opB", "OP_N")
    info: Info = call.info
    require_product(shape_of(a), shape_of(c), shape_of(b, operation))
    require_type(call.compute, a, b, c)
    if a.rows != a.columns:
        raise InvalidValueError("the matrix is not square")
    if call.compute not in LETTERS:
        raise NotSupportedError("a solve takes floats and doubles, real or complex")
    if asks_for_size(call):
        return
    stored = Stored(job, "A", a)
    if job.key.endswith("analysis"):

        def forget_updates() -> None:
            info.data = info.diagonal = None

        job.run(forget_updates, analyses=True)
        info.analysed = a
        return
    if info.analysed is None or (info.analysed.rows, info.analysed.nnz) != (a.rows, a.nnz):
        raise InvalidValueError("the matrix has not been analysed")
    alpha, given, found = job.factor("alpha", a.element), job.dense("B", b), job.dense("C", c, True)

    def work() -> None:
        matrix, right = stored.load(0, info.data), alpha() * applied(operation, given()[0])
        found()[0] = _substitute(a, call.opA, matrix, _diagonal(a, matrix, info.diagonal), right)

    job.run(work)


def update(call: Call) -> None:
    job, is_diagonal = Job(call), call.part.endswith("DIAGONAL")
    info: Info = call.info
    if info.analysed is None:
        raise InvalidValueError("no matrix has been analysed")
    a = info.analysed
    values = job.line("data", a.element, a.rows if is_diagonal else a.nnz)

    def work() -> None:
        copy = values().copy()
        info.data, info.diagonal = (info.data, copy) if is_diagonal else (copy, None)

    job.run(work)


def csrsm2(call: Call) -> None:
    """csrsv2 too. The analysis and the solve both note the first zero pivot."""
    job, a = Job(call), spelled_out(call, "A", call.m, call.m)
    stored, operation = Stored(job, "A", a), call.values.get("opB", "OP_N")
    if solves := job.key.endswith("solve"):
        shape, target = (
            oriented(call.m, call.values.get("n", 1), operation),
            "BC"["C" in call.values],
        )
        alpha, given = (
            job.factor("alpha", a.element),
            job.dense("B", dense_parameter(call, "B", *shape)),
        )
        found = job.dense("the solution", dense_parameter(call, target, *shape), True)

    def work() -> None:
        matrix = stored.load()
        diagonal = _diagonal(a, matrix, None)
        call.info.pivot = first_of(diagonal == 0, a.first)
        if solves:
            right = alpha() * applied(operation, given()[0])
            found()[0] = applied(operation, _substitute(a, call.opA, matrix, diagonal, right))

    job.run(work)


def first_of(marks: ArrayLike, first: int) -> int:
    """The first row that is marked, or -1."""
    return int(np.argmax(marks)) + first if np.any(marks) else -1


def _diagonal(layout: Sparse, matrix: Matrix, updated: Array | None) -> Array:
    if layout.diagonal == "DIAG_TYPE_UNIT":
        return np.ones(layout.rows, layout.element)
    return matrix.diagonal() if updated is None else updated


def _substitute(a: Sparse, operation: str, matrix: Matrix, diagonal: Array, right: Array) -> Array:
    lower = (a.fill == "FILL_MODE_LOWER") == (operation == "OP_N")
    return loops.substitute(
        applied(operation, matrix).tocsr(), applied(operation, diagonal), right, lower
    )
