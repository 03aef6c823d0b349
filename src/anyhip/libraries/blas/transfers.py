"""Copies of vectors and matrices between the host and a device."""

from __future__ import annotations

from anyhip.base.errors import InvalidValueError
from anyhip.capi.bridge import handles
from anyhip.libraries.call import Call
from anyhip.memory.copies.checks import make_copy
from anyhip.memory.copies.submission import run_now, submit


def vector(call: Call) -> None:
    _copy(call, 1, call.n, call.x, call.incx, call.y, call.incy)


def matrix(call: Call) -> None:
    _copy(call, call.m, call.n, call.A, call.lda, call.B, call.ldb)


def _copy(
    call: Call, rows: int, columns: int, source: int, source_step: int, target: int, step: int
) -> None:
    if min(rows, columns) < 0 or min(call.size, source_step, step) <= 0:
        raise InvalidValueError(
            "a size is negative, or a step or an element's size is not positive"
        )
    if source_step == step == rows:
        rows, columns = rows * columns, 1
    pitches = (step * call.size, 0), (source_step * call.size, 0)
    copy = make_copy(target, source, rows * call.size, columns, 1, *pitches)
    stream = handles.streams.get(call.values.get("stream", 0))
    (submit if "stream" in call.values else run_now)(stream, copy)
