"""Where a matrix or vector is, and how it is stored. A call keeps the layouts it began with."""

from __future__ import annotations

from typing import NamedTuple

from anyhip.base.errors import InvalidValueError, NotSupportedError
from anyhip.libraries.element_types import SINGLE, Type


class Sparse(NamedTuple):
    format: str  # Csr, Csc, Coo, CooAoS or SpVec, as in the names of calls.
    rows: int
    columns: int = 1
    nnz: int = 0
    offsets: int = 0  # For Coo, the rows.
    indices: int = 0  # For CooAoS, pairs of a row and a column.
    data: int = 0
    element: Type = SINGLE
    base: str = "INDEX_BASE_ZERO"
    offset_type: str = "INDEX_32I"
    index_type: str = "INDEX_32I"
    fill: str = "FILL_MODE_LOWER"
    diagonal: str = "DIAG_TYPE_NON_UNIT"
    batch: int = 1
    offset_stride: int = 0
    stride: int = 0

    @property
    def first(self) -> int:
        """The index of the first row."""
        return int(self.base == "INDEX_BASE_ONE")

    @property
    def lines(self) -> int:
        """How many rows or columns the offsets divide it into."""
        return self.columns if self.format == "Csc" else self.rows

    @property
    def is_compressed(self) -> bool:
        return self.format in ("Csr", "Csc")

    def check(self) -> Sparse:
        if (
            min(self.rows, self.columns, self.nnz, self.batch - 1, self.offset_stride, self.stride)
            < 0
        ):
            raise InvalidValueError("a size or stride is negative, or a batch is empty")
        if "INDEX_16U" in (self.offset_type, self.index_type):
            raise NotSupportedError("indices have 32 or 64 bits")
        return self


class Dense(NamedTuple):
    format: str  # DnMat or DnVec.
    rows: int
    columns: int = 1
    ld: int = 0
    data: int = 0
    element: Type = SINGLE
    order: str = "ORDER_COL"
    batch: int = 1
    stride: int = 0

    def check(self) -> Dense:
        if min(self.rows, self.columns, self.batch - 1, self.stride) < 0:
            raise InvalidValueError("a size or stride is negative, or a batch is empty")
        line = self.rows if self.order == "ORDER_COL" else self.columns
        if self.format == "DnMat" and self.ld < line:
            raise InvalidValueError(f"a leading dimension is {self.ld}, which is less than {line}")
        return self


def shape_of(layout: Sparse | Dense, operation: str = "OP_N") -> tuple[int, int]:
    return oriented(layout.rows, layout.columns, operation)


def oriented(rows: int, columns: int, operation: str) -> tuple[int, int]:
    return (rows, columns) if operation == "OP_N" else (columns, rows)


def require_product(a: tuple[int, int], b: tuple[int, int], c: tuple[int, int]) -> None:
    if a[1] != b[0] or (a[0], b[1]) != c:
        raise InvalidValueError(f"the product of the shapes {a} and {b} cannot have the shape {c}")


def require_type(element: Type, *layouts: Sparse | Dense) -> None:
    for each in layouts:
        if each.element != element:
            raise NotSupportedError(f"the call cannot mix {element} with {each.element}")
