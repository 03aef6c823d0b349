"""Products of a sparse and a dense matrix, and dense products that are sampled."""

from __future__ import annotations

from typing import Any

import numpy as np

from anyhip.base.errors import InvalidValueError, NotSupportedError
from anyhip.libraries.call import Call
from anyhip.libraries.element_types import (
    DOUBLE,
    LETTERS,
    SINGLE,
    Array,
    Type,
    narrow_into,
    widened,
)
from anyhip.libraries.sparse import loops
from anyhip.libraries.sparse.descriptors import Descriptor, dense_parameter, spelled_out
from anyhip.libraries.sparse.jobs import Job, Work, asks_for_size, no_work
from anyhip.libraries.sparse.layouts import (
    Dense,
    Sparse,
    oriented,
    require_product,
    require_type,
    shape_of,
)
from anyhip.libraries.sparse.storage import Stored, applied

_CHUNK = 1 << 16  # The elements of A and of B that SDDMM gathers at a time.


def multiply(call: Call) -> None:
    a, b, c = call.A.layout, call.B.layout, call.C.layout
    _check(call, a, b, c, call.compute)
    if call.entry.library.vendor == "cuda" and not a.batch == b.batch == c.batch:
        raise InvalidValueError("the batches differ in size: share a matrix by a stride of 0")
    job = Job(call)
    if job.key.endswith("preprocess"):
        job.run(no_work)
    elif not asks_for_size(call):
        job.run(_product(job, a, b, c, call.compute))


def csrmm(call: Call) -> None:
    rows, inner = oriented(call.m, call.k, call.opA)
    columns, operation = call.values.get("n", 1), call.values.get("opB", "OP_N")
    a = spelled_out(call, "A", call.m, call.k)
    b = dense_parameter(call, "B", *oriented(inner, columns, operation))
    c = dense_parameter(call, "C", rows, columns)
    job, key = Job(call), "SpMM" if "n" in call.values else "SpMV"
    work = _product(job, a, b, c, a.element)
    matrices = {"A": Descriptor(a), "B": Descriptor(b), "C": Descriptor(c)}
    job.run_as(key, work, "", opB=operation, compute=a.element, alg=0, **matrices)


def _check(call: Call, a: Sparse | Dense, b: Dense, c: Sparse | Dense, compute: Type) -> None:
    require_product(shape_of(a, call.opA), shape_of(b, call.values.get("opB", "OP_N")), shape_of(c))
    if {a.batch, b.batch} - {1, c.batch}:
        raise InvalidValueError(f"the batches have {a.batch}, {b.batch} and {c.batch} members")
    if b.element not in LETTERS:
        require_type(b.element, a)
        return
    require_type(compute, b, c)
    if not np.can_cast(a.element, compute):
        raise NotSupportedError(f"the call cannot mix {compute} with {a.element}")


def _product(job: Job, a: Sparse, b: Dense, c: Dense, compute: Type) -> Work:
    first, second = job.call.opA, job.call.values.get("opB", "OP_N")
    alpha, beta = job.factor("alpha", compute), job.factor("beta", compute)
    matrix, factors, results = Stored(job, "A", a), job.dense("B", b), job.dense("C", c, True)

    def work() -> None:
        for item, result in enumerate(results()):
            if item < a.batch:
                left = applied(first, matrix.load(item))
            right = applied(second, widened(factors()[item % b.batch]))
            accumulate(result, alpha(), left @ right, beta())

    def work_in_place() -> None:
        """Iterative solvers' product, which cannot afford a copy of the indices."""
        arrays = matrix.offsets()[0], matrix.indices()[0], matrix.data()[0], factors()[0, :, 0]
        product = loops.times_vector(*arrays, a.first)
        if product is None:
            return work()  # It says what is wrong.
        accumulate(results()[0, :, 0], alpha(), product, beta())

    kinds = a.format, b.format, first, a.offset_type, a.index_type
    is_plain = kinds == ("Csr", "DnVec", "OP_N", "INDEX_32I", "INDEX_32I") and a.nnz
    return work_in_place if is_plain and a.element == b.element in (SINGLE, DOUBLE) else work


def accumulate(result: Array, alpha: Any, product: Array, beta: Any) -> None:
    """With a beta of 0, what `result` holds is ignored."""
    if alpha != 1:
        product = alpha * product
    narrow_into(result, product if beta == 0 else product + beta * widened(result))


def SDDMM(call: Call) -> None:
    a, b, c = call.A.layout, call.B.layout, call.C.layout
    _check(call, a, b, c, call.compute)
    job = Job(call)
    if asks_for_size(call):
        return
    if job.key.endswith("preprocess"):
        return job.run(no_work)
    alpha, beta = job.factor("alpha", call.compute), job.factor("beta", call.compute)
    lefts, rights, result = job.dense("A", a), job.dense("B", b), Stored(job, "C", c, "data")

    def work() -> None:
        for item in range(c.batch):
            left = np.ascontiguousarray(applied(call.opA, widened(lefts()[item % a.batch])))
            right = np.ascontiguousarray(applied(call.opB, widened(rights()[item % b.batch])).T)
            rows, columns = result.load(item).tocoo().coords
            values, step = result.data()[item, : len(rows)], _CHUNK // (left.shape[1] + 1) + 1
            for start in range(0, len(rows), step):
                part = slice(start, start + step)
                dots = np.einsum("ij,ij->i", left[rows[part]], right[columns[part]])
                accumulate(values[part], alpha(), dots, beta())

    job.run(work)
