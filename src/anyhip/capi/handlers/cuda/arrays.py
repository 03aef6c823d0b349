"""The runtime's copies that treat an array as one row."""

from __future__ import annotations

from anyhip.capi.convert.copies import linear_copy
from anyhip.capi.handlers.arrays import _address
from anyhip.memory.copies.submission import run_now, submit
from anyhip.memory.hip_arrays import HipArray
from anyhip.runtime.stream import Stream


def cudaMemcpyToArrayAsync(
    array: HipArray, x: int, y: int, source: int, size: int, kind: int, stream: Stream
) -> None:
    submit(stream, linear_copy(_address(array, x, y), source, size, kind))


def cudaMemcpyFromArrayAsync(
    target: int, array: HipArray, x: int, y: int, size: int, kind: int, stream: Stream
) -> None:
    submit(stream, linear_copy(target, _address(array, x, y), size, kind))


# fmt: off
def cudaMemcpyArrayToArray(
    target: HipArray, target_x: int, target_y: int, source: HipArray, source_x: int, source_y: int,
    size: int, kind: int, stream: Stream,
) -> None:
    places = _address(target, target_x, target_y), _address(source, source_x, source_y)
    run_now(stream, linear_copy(*places, size, kind))
# fmt: on
