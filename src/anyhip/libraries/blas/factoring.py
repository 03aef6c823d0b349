"""LU, QR and least squares for batches of small matrices."""

from __future__ import annotations

from functools import partial

import numpy as np

from anyhip.base.errors import InvalidValueError, NotSupportedError
from anyhip.libraries import lapack
from anyhip.libraries.batches import for_each, optional
from anyhip.libraries.call import Call
from anyhip.libraries.element_types import Array


def getrfBatched(call: Call) -> None:
    a, pivots = call.matrix("A", call.n, call.n, True), optional(call, "ipiv", call.n, True)
    call.run(for_each(lapack.factor_lu, optional(call, "info", 1, True), a, pivots))


def getrsBatched(call: Call) -> None:
    a, pivots = call.matrix("A", call.n, call.n), optional(call, "ipiv", call.n)
    b = call.matrix("B", call.n, call.nrhs, writes=True)
    call.store("info", 0)
    call.run(for_each(partial(lapack.solve_lu, call.trans), None, a, pivots, b))


def getriBatched(call: Call) -> None:
    a, pivots = call.matrix("A", call.n, call.n), optional(call, "ipiv", call.n)
    c = call.matrix("C", call.n, call.n, writes=True)
    call.run(for_each(lapack.invert_lu, call.vector("info", 1, True), a, pivots, c))


def matinvBatched(call: Call) -> None:
    if call.n > 32:
        raise InvalidValueError("it inverts matrices of up to 32 rows")

    def invert(a: Array, inverse: Array) -> int:
        factors, pivots = a.copy(), np.empty(len(a), "i4")
        lapack.factor_lu(factors, pivots)
        return lapack.invert_lu(factors, pivots, inverse)

    a, c = call.matrix("A", call.n, call.n), call.matrix("C", call.n, call.n, writes=True)
    call.run(for_each(invert, call.vector("info", 1, True), a, c))


def geqrfBatched(call: Call) -> None:
    a, tau = call.matrix("A", call.m, call.n, True), call.vector("tau", min(call.m, call.n), True)
    call.store("info", 0)
    call.run(for_each(lapack.factor_qr, None, a, tau))


def gelsBatched(call: Call) -> None:
    a, c = call.matrix("A", call.m, call.n, True), call.matrix("C", call.m, call.nrhs, True)
    if call.m < call.n or call.trans != "OP_N":
        raise NotSupportedError("it takes no transposes, and no fewer rows than columns")

    def solve(matrix: Array, sides: Array) -> int:
        if not (matrix.size and sides.size):
            return 0
        matrix[...], sides[...], info = lapack.routine("gels", matrix)(matrix, sides)
        return int(info)

    info = optional(call, "deviceInfo", 1, True)
    call.store("info", 0)
    call.run(for_each(solve, info, a, c))
