"""What the modes of a call mean for its matrices."""

from __future__ import annotations

import numpy as np

from anyhip.base.errors import InvalidValueError
from anyhip.libraries.element_types import Array


def stored(operation: str, rows: int, columns: int) -> tuple[int, int]:
    """The size of a matrix that has this size once the operation is applied."""
    return (rows, columns) if operation == "OP_N" else (columns, rows)


def applied(operation: str, matrices: Array) -> Array:
    if operation == "OP_N":
        return matrices
    transposed = matrices.swapaxes(-1, -2)
    return transposed.conj() if operation == "OP_C" else transposed


def is_lower(fill: str) -> bool:
    if fill == "FILL_MODE_FULL":
        raise InvalidValueError("uplo must name one triangle")
    return fill == "FILL_MODE_LOWER"


def triangle(lower: bool, order: int) -> Array:
    """A mask that includes the diagonal."""
    mask = np.tri(order, dtype=bool)
    return mask if lower else mask.T
