"""The loops over a CSR matrix that SciPy lacks.

Those that take one of SciPy's matrices need it square and checked, and work in double precision.
"""

from typing import Any

from anyhip.libraries.element_types import Array

def times_vector(offsets: Array, indices: Array, data: Array, x: Array, first: int) -> Array | None:
    """The product, or None if an offset or index is bad. Each is checked as it is read.

    Offsets and indices have 32 bits, and the values are all floats or all doubles.
    """

def substitute(matrix: Any, diagonal: Array, right: Array, lower: bool) -> Array:
    """Solve with the matrix's entries on one side of its diagonal, and with this diagonal."""

def factor(matrix: Any, cholesky: bool, tolerance: float, boost: complex) -> tuple[Array, Array]:
    """The values and pivots of LU or Cholesky with no fill. Each row must be sorted.

    LU replaces by `boost` a pivot that is no larger than `tolerance`.
    """
