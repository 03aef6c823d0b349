"""LU, Cholesky and QR, and the solves that go with them."""

from __future__ import annotations

from functools import partial

from anyhip.base.errors import InvalidValueError, NotSupportedError
from anyhip.libraries import lapack
from anyhip.libraries.batches import optional
from anyhip.libraries.blas.shapes import is_lower
from anyhip.libraries.call import Call
from anyhip.libraries.solver.workspaces import solve


def getrf(call: Call) -> None:
    a = call.matrix("A", call.m, call.n, writes=True)
    solve(call, lapack.factor_lu, a, optional(call, "ipiv", min(call.m, call.n), writes=True))


def getrs(call: Call) -> None:
    a, b = call.matrix("A", call.n, call.n), call.matrix("B", call.n, call.nrhs, writes=True)
    solve(call, partial(lapack.solve_lu, call.trans), a, optional(call, "ipiv", call.n), b)


def potrf(call: Call) -> None:
    a = call.matrix("A", call.n, call.n, writes=True)
    solve(call, partial(lapack.factor_cholesky, is_lower(call.uplo)), a)


def potrs(call: Call) -> None:
    if call.entry.library.vendor == "cuda" and "batchCount" in call.values and call.nrhs > 1:
        raise NotSupportedError("cuSOLVER's batches have one right-hand side")
    a, b = call.matrix("A", call.n, call.n), call.matrix("B", call.n, call.nrhs, writes=True)
    solve(call, partial(lapack.solve_cholesky, is_lower(call.uplo)), a, b)


def potri(call: Call) -> None:
    a = call.matrix("A", call.n, call.n, writes=True)
    solve(call, partial(lapack.invert_cholesky, is_lower(call.uplo)), a)


def geqrf(call: Call) -> None:
    a = call.matrix("A", call.m, call.n, writes=True)
    solve(call, lapack.factor_qr, a, call.vector("tau", min(call.m, call.n), writes=True))


def orgqr(call: Call) -> None:
    if not call.k <= call.n <= call.m:
        raise InvalidValueError("it needs k <= n <= m")
    a = call.matrix("A", call.m, call.n, writes=True)
    solve(call, lapack.form_q, a, call.vector("tau", call.k))


def ormqr(call: Call) -> None:
    left, c = call.side == "SIDE_LEFT", call.matrix("C", call.m, call.n, writes=True)
    order = call.m if left else call.n
    if call.k > order or call.trans == ("OP_T" if c.element.kind == "c" else "OP_C"):
        raise InvalidValueError("k exceeds the order of Q, or trans does not suit the type")
    a, tau = call.matrix("A", order, call.k), call.vector("tau", call.k)
    solve(call, partial(lapack.multiply_by_q, left, call.trans), a, tau, c)
