"""From sparse matrices `A` to dense matrices `B`, and back."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from anyhip.base.errors import InvalidValueError
from anyhip.libraries.call import Call
from anyhip.libraries.element_types import INT32, Array, narrow_into, widened
from anyhip.libraries.sparse.combining import note_count
from anyhip.libraries.sparse.descriptors import dense_parameter, spelled_out
from anyhip.libraries.sparse.jobs import Job, asks_for_size
from anyhip.libraries.sparse.layouts import Dense, Sparse, require_type, shape_of
from anyhip.libraries.sparse.storage import Matrix, Stored, counted


def _layouts(call: Call) -> tuple[Sparse, Dense]:
    if "m" in call.values:
        format = "Csc" if "csc" in call.entry.function.key else "Csr"
        a = spelled_out(call, "A", call.m, call.n, format)
        return a, dense_parameter(call, "B", call.m, call.n)
    a, b = call.A.layout, call.B.layout
    if shape_of(a) != shape_of(b):
        raise InvalidValueError(f"the shapes {shape_of(a)} and {shape_of(b)} differ")
    require_type(a.element, b)
    return a, b


def _compressed(layout: Sparse, dense: Array) -> Matrix:
    return (sparse.csc_array if layout.format == "Csc" else sparse.csr_array)(widened(dense))


def SparseToDense(call: Call) -> None:
    job, (a, b) = Job(call), _layouts(call)
    if not asks_for_size(call):
        stored, dense = Stored(job, "A", a), job.dense("B", b, True)
        job.run(lambda: narrow_into(dense()[0], stored.load().toarray()))


def to_dense(call: Call) -> None:
    job, (a, b) = Job(call), _layouts(call)
    dense = job.dense("B", b, True)
    if a.rows and a.columns:
        job.line("offsetsA", INT32, a.lines + 1)
        job.run(
            lambda: np.copyto(dense()[0], Stored(job, "A", counted(job, "A", a)).load().toarray())
        )


def DenseToSparse(call: Call) -> None:
    """The analysis counts the entries, and writes the offsets if there are any."""
    job, (a, b) = Job(call), _layouts(call)
    if asks_for_size(call):
        return
    dense = job.dense("B", b)
    if job.key.endswith("convert"):
        stored = Stored(job, "A", a, "offsets indices data")
        return job.run(lambda: stored.store(_compressed(a, dense()[0])))
    offsets = Stored(job, "A", a._replace(nnz=0), "offsets").offsets
    count = 0

    def work() -> None:
        nonlocal count
        counts = np.count_nonzero(widened(dense()[0]), int(a.format != "Csc"))
        count = int(counts.sum())
        if a.is_compressed:
            offsets()[0] = np.cumsum([a.first, *counts])

    job.run(work, wait=True)
    note_count(call, "A", lambda: count)


def from_dense(call: Call) -> None:
    job, (a, b) = Job(call), _layouts(call)
    dense = job.dense("B", b)
    job.line("offsetsA", INT32, a.lines + 1, True)

    def work() -> None:
        matrix = _compressed(a, dense()[0])
        Stored(job, "A", a._replace(nnz=matrix.nnz), "offsets indices data").store(matrix)

    job.run(work)


def nnz(call: Call) -> None:
    job, axis = Job(call), int(call.direction == "DIRECTION_ROW")
    dense = job.dense("B", _layouts(call)[1])
    counts = job.line("counts", INT32, call.m if axis else call.n, True)
    total = job.scalar("total", INT32, True)

    def work() -> None:
        counts()[:] = np.count_nonzero(dense()[0], axis)
        total()[0] = counts().sum()

    job.run(work)
