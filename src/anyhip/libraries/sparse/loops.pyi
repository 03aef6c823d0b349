"""The loops over a square CSR matrix that SciPy lacks. They work in double precision."""

from typing import Any

from anyhip.libraries.element_types import Array

def substitute(matrix: Any, diagonal: Array, right: Array, lower: bool) -> Array:
    """Solve with the matrix's entries on one side of its diagonal, and with this diagonal."""

def factor(matrix: Any, cholesky: bool, tolerance: float, boost: complex) -> tuple[Array, Array]:
    """The values and pivots of LU or Cholesky with no fill. Each row must be sorted.

    LU replaces by `boost` a pivot that is no larger than `tolerance`.
    """
