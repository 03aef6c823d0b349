"""Sparse matrices in a device's memory, as SciPy sees them.

SciPy trusts indices. So it gets only copies, which have been checked and which no other stream can
change.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from anyhip.base.errors import InvalidValueError
from anyhip.libraries.element_types import INT32, INT64, Array, Type, narrow_into, widened
from anyhip.libraries.sparse.jobs import Job
from anyhip.libraries.sparse.layouts import Sparse

Matrix = Any  # One of SciPy's.
_INDEX_TYPES: dict[str, Type] = {"INDEX_32I": INT32, "INDEX_64I": INT64}


class Stored:
    """Each array has a row for each member of the batch. `writes` names those that are outputs."""

    def __init__(
        self, job: Job, name: str, layout: Sparse, writes: str = "", has_data: bool = True
    ) -> None:
        self.name, self.layout, self._has_data = name, layout, has_data
        nnz, index_type = layout.nnz, _INDEX_TYPES[layout.index_type]
        offsets = (layout.lines + 1, layout.offset_stride)
        if not layout.is_compressed:
            offsets = nnz * (layout.format == "Coo"), layout.stride
        elif not nnz and not layout.offsets and "offsets" not in writes:
            offsets = 0, 0  # An empty matrix needs none.
        indices = nnz * (2 if layout.format == "CooAoS" else 1)
        self.offsets, self.indices, self.data = (
            job.array(
                f"the {part} of {name}",
                getattr(layout, part),
                element,
                (layout.batch, length),
                (stride, 1),
                part in writes,
            )
            for part, element, length, stride in [
                ("offsets", _INDEX_TYPES[layout.offset_type], *offsets),
                ("indices", index_type, indices, layout.stride),
                ("data", layout.element, nnz * has_data, layout.stride),
            ]
        )

    def load(self, item: int = 0, data: Array | None = None) -> Matrix:
        """Its entries stay in their order. With no data, each is true."""
        layout, name = self.layout, self.name
        shape, first = (layout.rows, layout.columns), layout.first
        item %= layout.batch
        offsets, indices = self.offsets()[item], self.indices()[item]
        if data is None:
            data = widened(self.data()[item]) if self._has_data else np.ones(layout.nnz, bool)
        if not layout.is_compressed:
            rows, columns = (
                (offsets, indices) if layout.format == "Coo" else indices.reshape(-1, 2).T
            )
            places = [
                checked(name, *each, first) for each in ((rows, shape[0]), (columns, shape[1]))
            ]
            return sparse.coo_array((data, tuple(places)), shape)
        if not len(offsets):
            offsets = np.full(layout.lines + 1, first)
        offsets = checked_offsets(name, offsets, layout.nnz, first)
        kind = sparse.csr_array if layout.format == "Csr" else sparse.csc_array
        indices = checked(name, indices[: offsets[-1]], shape[layout.format == "Csr"], first)
        return kind((data[: offsets[-1]], indices, offsets), shape)

    def store(self, matrix: Matrix) -> None:
        """`matrix` is CSC if this is, and otherwise CSR."""
        layout, count = self.layout, matrix.nnz
        if count > layout.nnz:
            raise InvalidValueError(f"{self.name} has room for {layout.nnz} entries, not {count}")
        indices = self.indices()[0]
        if layout.is_compressed:
            self.offsets()[0] = matrix.indptr + layout.first
        else:
            rows = self.offsets()[0]
            if layout.format == "CooAoS":
                rows, indices = indices[::2], indices[1::2]
            rows[:count] = lines_of(matrix.indptr) + layout.first
        indices[:count] = matrix.indices + layout.first
        if self._has_data:
            narrow_into(self.data()[0, :count], matrix.data)


def checked(name: str, indices: Array, limit: int, first: int) -> Array:
    """A copy that counts from 0."""
    copy = indices - first
    largest = min(limit - 1, np.iinfo(copy.dtype).max)
    if len(copy) and int(copy.view(f"u{copy.itemsize}").max()) > largest:
        place = np.argmax((copy < 0) | (copy > largest))
        raise InvalidValueError(
            f"entry {place} of {name} has the index {copy[place] + first}, "
            f"which is not from {first} to {limit - 1 + first}"
        )
    return copy


def checked_offsets(name: str, offsets: Array, nnz: int, first: int) -> Array:
    """A copy that counts from 0."""
    copy = offsets - first
    if copy[0] or int(copy[-1]) > nnz or (copy[1:] < copy[:-1]).any():
        raise InvalidValueError(
            f"the offsets of {name} do not rise from {first} to at most {nnz + first}"
        )
    return copy


def counted(job: Job, name: str, layout: Sparse) -> Sparse:
    """For work: a compressed layout, with the number of entries that its last offset gives."""
    offsets = job.array(f"the offsets of {name}", layout.offsets, INT32, (layout.lines + 1,), (1,))
    return layout._replace(nnz=int(offsets()[-1]) - layout.first).check()


def lines_of(offsets: Array) -> Array:
    """The row of each entry of a CSR matrix."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def offsets_of(counts: Array) -> Array:
    return np.concatenate([[0], np.cumsum(counts)])


def applied(operation: str, matrix: Matrix) -> Matrix:
    """It may be dense too."""
    if operation == "OP_N":
        return matrix
    return matrix.T.conj() if operation == "OP_C" else matrix.T
