"""Factorisations of one matrix, in place and with LAPACK's conventions. Each returns its `info`."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs

from anyhip.libraries.element_types import Array

_TRANSPOSES = {"OP_N": 0, "OP_T": 1, "OP_C": 2}


def routine(name: str, example: Array) -> Any:
    """SciPy's wrapper of the routine for the example's type."""
    return get_lapack_funcs(name, dtype=example.dtype)


def first_zero(values: Array) -> int:
    """Its index from 1, or 0."""
    zeros = np.flatnonzero(values == 0)
    return int(zeros[0]) + 1 if zeros.size else 0


def factor_lu(a: Array, pivots: Array | None) -> int:
    """With no `pivots`, rows are not exchanged. Pivots count from 1."""
    if pivots is None:
        for at in range(min(a.shape)):
            if a[at, at]:
                a[at + 1 :, at] /= a[at, at]
                a[at + 1 :, at + 1 :] -= np.outer(a[at + 1 :, at], a[at, at + 1 :])
    elif a.size:
        a[...], rows, _ = routine("getrf", a)(a)
        pivots[...] = rows + 1
    return first_zero(a.diagonal())


def _rows(a: Array, pivots: Array | None) -> Array:
    rows = np.arange(len(a)) if pivots is None else pivots - 1
    if ((rows < 0) | (rows >= len(a))).any():
        raise IndexError("a pivot is not the number of a row")
    return rows


def solve_lu(operation: str, a: Array, pivots: Array | None, b: Array) -> int:
    if b.size:
        b[...], _ = routine("getrs", a)(a, _rows(a, pivots), b, _TRANSPOSES[operation])
    return 0


def invert_lu(a: Array, pivots: Array | None, inverse: Array) -> int:
    inverse[...] = np.eye(len(a))
    solve_lu("OP_N", a, pivots, inverse)
    return first_zero(a.diagonal())


def factor_qr(a: Array, tau: Array) -> int:
    if a.size:
        a[...], tau[...], _, _ = routine("geqrf", a)(a, 64 * a.shape[1])
    return 0


def multiply_by_q(left: bool, operation: str, a: Array, tau: Array, c: Array) -> int:
    if tau.size and c.size:
        ormqr = routine("unmqr" if c.dtype.kind == "c" else "ormqr", c)
        c[...], _, _ = ormqr("L" if left else "R", operation[-1], a, tau, c, 64 * max(c.shape))
    return 0


def form_q(a: Array, tau: Array) -> int:
    reflectors, a[...] = a[:, : len(tau)].copy(), np.eye(*a.shape)
    return multiply_by_q(True, "OP_N", reflectors, tau, a)


def factor_cholesky(lower: bool, a: Array) -> int:
    if not a.size:
        return 0
    a[...], info = routine("potrf", a)(a, lower, clean=False)
    return int(info)


def solve_cholesky(lower: bool, a: Array, b: Array) -> int:
    if b.size:
        b[...], _ = routine("potrs", a)(a, b, lower)
    return 0


def invert_cholesky(lower: bool, a: Array) -> int:
    if not a.size:
        return 0
    a[...], info = routine("potri", a)(a, lower)
    return int(info)
