"""LU and Cholesky factors with no fill, of CSR matrices and of those whose entries are blocks."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from anyhip.base.errors import InvalidValueError
from anyhip.libraries.call import Call
from anyhip.libraries.element_types import DOUBLE, INT32
from anyhip.libraries.objects import Refusal
from anyhip.libraries.sparse import loops
from anyhip.libraries.sparse.descriptors import Info, spelled_out
from anyhip.libraries.sparse.jobs import Job, no_work
from anyhip.libraries.sparse.storage import Stored
from anyhip.libraries.sparse.triangular import first_of


def factor(call: Call) -> None:
    """The analysis notes a diagonal entry that is missing, and the factoring one that is zero."""
    job, a, side = Job(call), spelled_out(call, "A", call.m, call.m), call.values.get("side", 1)
    info: Info = call.info
    if side < 1:
        raise InvalidValueError(f"a block has {side} rows")
    stored, analyses = Stored(job, "A", a, has_data=False), job.key.endswith("analysis")
    values, boost = job.line("A", a.element, a.nnz * side**2, not analyses), info.boost
    if not analyses and info.analysed is None:
        raise InvalidValueError("the matrix has not been analysed")

    def analyse() -> None:
        info.pivot = first_of(~stored.load().diagonal(), a.first)

    def work() -> None:
        pattern = stored.load()
        places = np.arange(pattern.nnz * side**2).reshape(-1, side, side)
        if call.values.get("direction") == "DIRECTION_COLUMN":
            places = places.swapaxes(1, 2)
        matrix = sparse.bsr_array((places, pattern.indices, pattern.indptr), (a.rows * side,) * 2)
        matrix = matrix.tocsr().sorted_indices()
        places, matrix.data = matrix.data, values()[matrix.data]
        tolerance, replacement = [each() for each in boost] if boost else (-1, 0)
        values()[places], pivots = loops.factor(matrix, "ic02" in job.key, tolerance, replacement)
        failed = ~(pivots.real > 0) if "ic02" in job.key else pivots == 0
        info.pivot = first_of(failed.reshape(-1, side).any(1), a.first)

    job.run(analyse if analyses else work, analyses=analyses)
    info.analysed = a


def boost(call: Call) -> None:
    job, found = Job(call), None
    if call.on:
        found = job.factor("tolerance", DOUBLE), job.factor("boost", call.type_of("boost"))
    job.run(no_work, analyses=True)
    call.info.boost = found


def zero_pivot(call: Call) -> None:
    job = Job(call)
    position = job.scalar("position", INT32, True)
    job.run(lambda: position().fill(call.info.pivot), wait=True)
    if call.info.pivot >= 0:
        raise Refusal("STATUS_ZERO_PIVOT", f"row {call.info.pivot} has a zero pivot")
