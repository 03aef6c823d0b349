"""Eigenvalues and singular values. What does not converge, as with a NaN, gives an `info` of 1."""

from __future__ import annotations

import numpy as np
import scipy.linalg

from anyhip.base.errors import InvalidValueError, NotSupportedError
from anyhip.libraries import lapack
from anyhip.libraries.blas.shapes import is_lower
from anyhip.libraries.call import Call, find_routine
from anyhip.libraries.element_types import LETTERS, Array
from anyhip.libraries.fortran import FortranCall
from anyhip.libraries.operands import Operand
from anyhip.libraries.solver.workspaces import solve

_LARGEST_IN_A_BATCH = 32  # Of cuSOLVER's batched SVD.


def _wants_vectors(call: Call) -> bool:
    if not call.jobz.startswith("EIG_MODE"):
        raise NotSupportedError("it finds the vectors of the original matrix, or none")
    return bool(call.jobz == "EIG_MODE_VECTOR")


def syev(call: Call) -> None:
    vectors, lower = _wants_vectors(call), is_lower(call.uplo)

    def decompose(a: Array, values: Array) -> int:
        if not a.size:
            return 0
        routine = lapack.routine("heevd" if a.dtype.kind == "c" else "syevd", a)
        values[...], found, info = routine(a, vectors, lower)
        if vectors:
            a[...] = found
        return int(info > 0)

    solve(call, decompose, call.matrix("A", call.n, call.n, True), call.vector("W", call.n, True))


def sygvd(call: Call) -> None:
    vectors, lower, kind = _wants_vectors(call), is_lower(call.uplo), int(call.itype[-1])

    def decompose(a: Array, b: Array, values: Array) -> int:
        if not a.size:
            return 0
        routine = lapack.routine("hegvd" if a.dtype.kind == "c" else "sygvd", a)
        values[...], a[...], info = routine(a, b, kind, "V" if vectors else "N", "UL"[lower])
        lapack.factor_cholesky(lower, b)
        return int(info)

    a, b = call.matrix("A", call.n, call.n, True), call.matrix("B", call.n, call.n, True)
    solve(call, decompose, a, b, call.vector("W", call.n, writes=True))


def _singular(a: Array, values: Array, u: Array | None, vt: Array | None) -> int:
    """`u` and `vt` get as many vectors as they have room for."""
    if not a.size:
        return 0
    if not np.isfinite(a).all():
        for each in values, u, vt:
            if each is not None:
                each[...] = np.nan
        return 1
    if u is None and vt is None:
        values[...] = scipy.linalg.svdvals(a)
        return 0
    is_full = any(each is not None and min(each.shape) > len(values) for each in (u, vt))
    left, values[...], right = scipy.linalg.svd(a, is_full)
    if u is not None:
        u[...] = left[:, : u.shape[1]]
    if vt is not None:
        vt[...] = right[: len(vt)]
    return 0


def gesvd(call: Call) -> None:
    """A job is for All vectors, the Singular ones, those Over the matrix, or None."""
    m, n, jobu, jobvt = call.m, call.n, call.jobu, call.jobvt
    if jobu not in "ASON" or jobvt not in "ASON" or jobu == jobvt == "O":
        raise InvalidValueError("each job is A, S, O or N, and only one may be O")
    if m < n and call.entry.library.vendor == "cuda":
        raise InvalidValueError("cuSOLVER needs no fewer rows than columns")
    rank = min(m, n)
    a, values = call.matrix("A", m, n, True), call.vector("S", rank, True)
    u = call.matrix("U", m, m if jobu == "A" else rank, True) if jobu in "AS" else None
    vt = call.matrix("VT", n if jobvt == "A" else rank, n, True) if jobvt in "AS" else None

    def decompose(a: Array, values: Array, u: Array | None, vt: Array | None) -> int:
        over_u, over_vt = a[:, :rank] if jobu == "O" else u, a[:rank] if jobvt == "O" else vt
        return _singular(a, values, over_u, over_vt)

    solve(call, decompose, a, values, u, vt)


def gesvdj(call: Call) -> None:
    """It gives V, where `gesvd` gives its conjugate transpose."""
    m, n, rank = call.m, call.n, min(call.m, call.n)
    is_limited = call.entry.library.vendor == "cuda" and "batchCount" in call.values
    if is_limited and max(m, n) > _LARGEST_IN_A_BATCH:
        raise InvalidValueError(f"a batch's matrices have at most {_LARGEST_IN_A_BATCH} rows")
    a, values = call.matrix("A", m, n, True), call.vector("S", rank, True)
    sides: list[Operand | None] = [None, None]
    if _wants_vectors(call):
        columns = (rank, rank) if call.values.get("econ") else (m, n)
        sides = [call.matrix("U", m, columns[0], True), call.matrix("V", n, columns[1], True)]

    def decompose(a: Array, values: Array, u: Array | None, v: Array | None) -> int:
        info = _singular(a, values, u, None if v is None else v.T)
        if v is not None:
            np.conjugate(v, out=v)
        return info

    solve(call, decompose, a, values, *sides)


def gebrd(call: Call) -> None:
    m, n, rank, leading = call.m, call.n, min(call.m, call.n), call.lda
    if m < n and call.entry.library.vendor == "cuda":
        raise NotSupportedError("cuSOLVER needs no fewer rows than columns")
    matrix = call.matrix("A", m, n, True)
    lengths = {"D": rank, "E": max(rank - 1, 0), "tauq": rank, "taup": rank}
    vectors = [call.vector(name, length, True) for name, length in lengths.items()]
    routine = find_routine(LETTERS[matrix.element] + "gebrd")  # SciPy has no wrapper of it.

    def reduce(a: Array, *outputs: Array) -> int:
        work, info = np.empty(64 * (m + n + 1), a.dtype), np.zeros(1, "i4")
        start, *rest, end = [(each.ctypes.data, 0) for each in (a, *outputs, work, info)]
        FortranCall(routine, [m, n, start, leading, *rest, len(work), end], 1).run()
        return int(info[0])

    solve(call, reduce, matrix, *vectors)
