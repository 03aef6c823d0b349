"""From one sparse format to another, sorting, and dropping small entries."""

from __future__ import annotations

import numpy as np

from anyhip.base.errors import InvalidValueError
from anyhip.libraries.call import Call
from anyhip.libraries.element_types import INT32, Array
from anyhip.libraries.sparse.descriptors import spelled_out
from anyhip.libraries.sparse.jobs import Job, asks_for_size
from anyhip.libraries.sparse.storage import (
    Stored,
    checked,
    checked_offsets,
    counted,
    lines_of,
    offsets_of,
)

_TRANSPOSING = 1  # NVIDIA's only algorithm.


def CreateIdentityPermutation(call: Call) -> None:
    job = Job(call)
    permutation = job.line("P", INT32, call.n, True)
    job.run(lambda: np.copyto(permutation(), np.arange(call.n)))


def Xcoo2csr(call: Call) -> None:
    job, first = Job(call), _first(call)
    rows, offsets = job.line("rows", INT32, call.nnz), job.line("offsets", INT32, call.m + 1, True)

    def work() -> None:
        counts = np.bincount(checked("the rows", rows(), call.m, first), minlength=call.m)
        offsets()[:] = offsets_of(counts) + first

    job.run(work)


def Xcsr2coo(call: Call) -> None:
    job, first = Job(call), _first(call)
    rows, offsets = job.line("rows", INT32, call.nnz, True), job.line("offsets", INT32, call.m + 1)

    def work() -> None:
        found = lines_of(checked_offsets("the matrix", offsets(), call.nnz, first))
        rows()[: len(found)] = found + first

    job.run(work)


def _first(call: Call) -> int:
    if call.m < 0:
        raise InvalidValueError(f"there are {call.m} rows")
    return int(call.base == "INDEX_BASE_ONE")


def csr2csc(call: Call) -> None:
    job, a = Job(call), spelled_out(call, "A", call.m, call.n)
    call.values["alg"] = _TRANSPOSING
    if asks_for_size(call):
        return
    b = spelled_out(call, "B", call.m, call.n, "Csc")._replace(nnz=a.nnz)
    has_data = call.action == "ACTION_NUMERIC"
    source, target = (
        Stored(job, "A", a, "", has_data),
        Stored(job, "B", b, "offsets indices data", has_data),
    )

    def work() -> None:
        target.store(source.load().tocsc())

    if "buffer" in call.values:
        job.run(work)
    else:
        job.run_as("Csr2cscEx2", work, element=a.element)


def sort(call: Call) -> None:
    job = Job(call)
    a = spelled_out(call, "A", call.m, call.n, "Csc" if "csc" in job.key else "Csr")
    stored = Stored(job, "A", a, "indices", has_data=False)
    permutation = job.line("P", INT32, a.nnz * bool(call.P), True)

    def work() -> None:
        matrix = stored.load(0, np.arange(a.nnz))
        _reorder(
            np.lexsort([matrix.indices, lines_of(matrix.indptr)]),
            stored.indices()[0],
            permutation(),
        )

    job.run(work)


def coosort(call: Call) -> None:
    job = Job(call)
    rows, columns = (job.line(name, INT32, call.nnzA, True) for name in ("rows", "columns"))
    permutation = job.line("P", INT32, call.nnzA * bool(call.P), True)

    def work() -> None:
        keys = (columns(), rows()) if job.key.endswith("Row") else (rows(), columns())
        _reorder(np.lexsort(keys), *keys, permutation())

    job.run(work)


def _reorder(order: Array, *arrays: Array) -> None:
    for each in arrays:
        if len(each):
            each[: len(order)] = each[order]


def _is_kept(call: Call, values: Array) -> Array:
    kept: Array = ~(abs(values) <= call.tolerance)
    return kept


def _check_tolerance(call: Call) -> None:
    if call.tolerance < 0:
        raise InvalidValueError("the tolerance is negative")


def nnz_compress(call: Call) -> None:
    job, a = Job(call), spelled_out(call, "A", call.m, 0)
    _check_tolerance(call)
    offsets, counts = (
        job.line("offsetsA", INT32, a.rows + 1),
        job.line("counts", INT32, a.rows, True),
    )
    total = job.scalar("total", INT32, True)

    def work() -> None:
        nnz = counted(job, "A", a).nnz
        kept = offsets_of(_is_kept(call, job.line("A", a.element, nnz)()))
        counts()[:] = np.diff(kept[checked_offsets("A", offsets(), nnz, a.first)])
        total()[0] = kept[-1]

    job.run(work)


def csr2csr_compress(call: Call) -> None:
    job, a = Job(call), spelled_out(call, "A", call.m, call.n)
    _check_tolerance(call)
    source, c = Stored(job, "A", a), spelled_out(call, "C", call.m, call.n)._replace(base=a.base)
    job.line("offsetsC", INT32, a.rows + 1, True)

    def work() -> None:
        matrix = source.load()
        matrix.data = np.where(_is_kept(call, matrix.data), matrix.data, 0)
        matrix.eliminate_zeros()
        Stored(job, "C", c._replace(nnz=matrix.nnz), "offsets indices data").store(matrix)

    if call.nvidia() is not None and a.element.kind == "f":
        return job.run_on_the_host(work)  # cuSPARSE counts negative values, and then drops them.
    job.run(work, analyses=True)
