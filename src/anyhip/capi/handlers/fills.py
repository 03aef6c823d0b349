"""Memsets. A synchronous one waits only if the host, or another device, owns the memory."""

from __future__ import annotations

from anyhip.base.commands import Fill
from anyhip.capi import abi
from anyhip.capi.convert.copies import Side, box_fill
from anyhip.memory.copies.checks import make_fill
from anyhip.memory.copies.submission import run_now, submit
from anyhip.runtime.stream import Stream


def hipMemset(target: int, value: int, size: int, stream: Stream) -> None:
    run_now(stream, make_fill(target, value, 1, size), may_lag=True)


def hipMemsetAsync(target: int, value: int, size: int, stream: Stream) -> None:
    submit(stream, make_fill(target, value, 1, size))


def hipMemsetD16(target: int, value: int, count: int, stream: Stream) -> None:
    run_now(stream, make_fill(target, value, 2, 2 * count), may_lag=True)


def hipMemsetD16Async(target: int, value: int, count: int, stream: Stream) -> None:
    submit(stream, make_fill(target, value, 2, 2 * count))


def hipMemsetD32(target: int, value: int, count: int, stream: Stream) -> None:
    run_now(stream, make_fill(target, value, 4, 4 * count), may_lag=True)


def hipMemsetD32Async(target: int, value: int, count: int, stream: Stream) -> None:
    submit(stream, make_fill(target, value, 4, 4 * count))


def hipMemset2D(
    target: int, pitch: int, value: int, width: int, height: int, stream: Stream
) -> None:
    run_now(stream, box_fill(Side(target, pitch), value, 1, (width, height, 1)), may_lag=True)


def hipMemset2DAsync(
    target: int, pitch: int, value: int, width: int, height: int, stream: Stream
) -> None:
    submit(stream, box_fill(Side(target, pitch), value, 1, (width, height, 1)))


def hipMemset3D(
    target: abi.hipPitchedPtr, value: int, extent: abi.hipExtent, stream: Stream
) -> None:
    run_now(stream, _fill_3d(target, value, extent), may_lag=True)


def hipMemset3DAsync(
    target: abi.hipPitchedPtr, value: int, extent: abi.hipExtent, stream: Stream
) -> None:
    submit(stream, _fill_3d(target, value, extent))


def _fill_3d(target: abi.hipPitchedPtr, value: int, extent: abi.hipExtent) -> Fill:
    side = Side(target.ptr, target.pitch, target.ysize)
    return box_fill(side, value, 1, (extent.width, extent.height, extent.depth))


hipMemsetD8 = hipMemset
hipMemsetD8Async = hipMemsetAsync
