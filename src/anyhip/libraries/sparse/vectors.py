"""Calls on a sparse vector `x` and a dense vector `y`."""

from __future__ import annotations

import numpy as np

from anyhip.base.errors import InvalidValueError
from anyhip.libraries.call import Call
from anyhip.libraries.element_types import LETTERS, SINGLE, narrow_into, widened
from anyhip.libraries.sparse.descriptors import Descriptor
from anyhip.libraries.sparse.jobs import Job, View, asks_for_size
from anyhip.libraries.sparse.layouts import Dense, Sparse, require_type
from anyhip.libraries.sparse.storage import Stored, applied, checked
from anyhip.space import addresses


def _vectors(job: Job, x: Sparse, y: Dense, writes: str) -> tuple[View, View, View]:
    """The places of x's entries, their values, and y."""
    if x.rows > y.rows or x.nnz > x.rows:
        raise InvalidValueError(f"x has {x.nnz} entries in {x.rows} places, and y has {y.rows}")
    require_type(x.element, y)
    stored, dense = Stored(job, "x", x, "data" * (writes == "x")), job.dense("y", y, writes == "y")
    return (
        lambda: checked("x", stored.indices()[0], x.rows, x.first),
        lambda: stored.data()[0],
        lambda: dense()[0, :, 0],
    )


def Gather(call: Call) -> None:
    job = Job(call)
    places, x, y = _vectors(job, call.x.layout, call.y.layout, "x")
    job.run(lambda: np.copyto(x(), y()[places()]))


def Scatter(call: Call) -> None:
    job = Job(call)
    places, x, y = _vectors(job, call.x.layout, call.y.layout, "y")
    job.run(lambda: np.put(y(), places(), x()))


def Axpby(call: Call) -> None:
    job, element = Job(call), call.y.layout.element
    places, x, y = _vectors(job, call.x.layout, call.y.layout, "y")
    compute = element if element in LETTERS else SINGLE
    alpha, beta = job.factor("alpha", compute), job.factor("beta", compute)

    def work() -> None:
        result = np.zeros(len(y()), compute) if beta() == 0 else beta() * widened(y())
        result[places()] += alpha() * widened(x())
        narrow_into(y(), result)

    job.run(work)


def SpVV(call: Call) -> None:
    if asks_for_size(call):
        return
    job = Job(call)
    places, x, y = _vectors(job, call.x.layout, call.y.layout, "")
    result = job.scalar("result", call.compute, True)
    job.run(lambda: narrow_into(result(), applied(call.opX, widened(x())) @ widened(y()[places()])))


def gthr(call: Call) -> None:
    """It is not told how long y is, so y is the rest of its allocation."""
    job, element, allocation = Job(call), call.type_of("x"), addresses.find(call.y)
    if not call.nnz:
        return
    length = max(call.nnz, allocation.extent(call.y) // element.itemsize if allocation else 0)
    layout = Sparse(
        "SpVec", min(length, 2**31 - 1), 1, call.nnz, 0, call.indices, call.x, element, call.base
    )
    x = Stored(job, "x", layout.check(), "data")
    job.line("y", element, 1)

    def work() -> None:
        places = checked("x", x.indices()[0], layout.rows, layout.first)
        x.data()[0] = job.array("y", address, element, (int(places.max()) + 1,), (1,))()[places]

    address = call.y
    dense = Dense("DnVec", layout.rows, data=address, element=element)
    job.run_as("Gather", work, x=Descriptor(layout), y=Descriptor(dense))
