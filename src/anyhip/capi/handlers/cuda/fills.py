"""The driver's memsets of rows."""

from __future__ import annotations

from functools import partial

from anyhip.base.commands import Fill
from anyhip.capi.convert.copies import Side, box_fill
from anyhip.memory.copies.submission import run_now, submit
from anyhip.runtime.stream import Stream


def _rows(element: int, target: int, pitch: int, value: int, width: int, height: int) -> Fill:
    return box_fill(Side(target, pitch), value, element, (width * element, height, 1))


def _now(
    element: int, target: int, pitch: int, value: int, width: int, height: int, stream: Stream
) -> None:
    run_now(stream, _rows(element, target, pitch, value, width, height), may_lag=True)


def _later(
    element: int, target: int, pitch: int, value: int, width: int, height: int, stream: Stream
) -> None:
    submit(stream, _rows(element, target, pitch, value, width, height))


cuMemsetD2D8, cuMemsetD2D8Async = partial(_now, 1), partial(_later, 1)
cuMemsetD2D16, cuMemsetD2D16Async = partial(_now, 2), partial(_later, 2)
cuMemsetD2D32, cuMemsetD2D32Async = partial(_now, 4), partial(_later, 4)
