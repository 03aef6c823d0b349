"""Copies."""

from __future__ import annotations

from anyhip.capi import abi
from anyhip.capi.convert.copies import (
    Side,
    copy_3d,
    driver_copy,
    linear_copy,
    plane_copy,
)
from anyhip.memory.copies.submission import run_between_peers, run_now, submit
from anyhip.runtime.device import Device
from anyhip.runtime.stream import Stream
from anyhip.space import addresses


def hipMemcpy(target: int, source: int, size: int, kind: int, stream: Stream) -> None:
    run_now(stream, linear_copy(target, source, size, kind), may_lag=True)


def hipMemcpyWithStream(target: int, source: int, size: int, kind: int, stream: Stream) -> None:
    hipMemcpy(target, source, size, kind, stream)
    if size and addresses.covering(source) is None:  # It promises that an upload has landed.
        stream.point(False).wait()


def hipMemcpyAsync(target: int, source: int, size: int, kind: int, stream: Stream) -> None:
    submit(stream, linear_copy(target, source, size, kind))


def hipMemcpyDtoD(target: int, source: int, size: int, stream: Stream) -> None:
    hipMemcpy(target, source, size, abi.hipMemcpyDefault, stream)


def hipMemcpyDtoDAsync(target: int, source: int, size: int, stream: Stream) -> None:
    submit(stream, linear_copy(target, source, size))


def hipMemcpyPeer(
    target: int, writer: Device, source: int, reader: Device, size: int, stream: Stream
) -> None:
    run_between_peers(stream, linear_copy(target, source, size))


def hipMemcpyPeerAsync(
    target: int, writer: Device, source: int, reader: Device, size: int, stream: Stream
) -> None:
    submit(stream, linear_copy(target, source, size))


# fmt: off
def hipMemcpy2D(
    target: int, dpitch: int, source: int, spitch: int, width: int, height: int, kind: int,
    stream: Stream,
) -> None:
    run_now(stream, plane_copy(Side(target, dpitch), Side(source, spitch), width, height, kind))


def hipMemcpy2DAsync(
    target: int, dpitch: int, source: int, spitch: int, width: int, height: int, kind: int,
    stream: Stream,
) -> None:
    submit(stream, plane_copy(Side(target, dpitch), Side(source, spitch), width, height, kind))
# fmt: on


def hipMemcpy3D(given: abi.hipMemcpy3DParms, stream: Stream) -> None:
    run_now(stream, copy_3d(given), may_lag=True)


def hipMemcpy3DAsync(given: abi.hipMemcpy3DParms, stream: Stream) -> None:
    submit(stream, copy_3d(given))


def hipDrvMemcpy3D(given: abi.HIP_MEMCPY3D | abi.hip_Memcpy2D, stream: Stream) -> None:
    run_now(stream, driver_copy(given))


def hipDrvMemcpy3DAsync(given: abi.HIP_MEMCPY3D | abi.hip_Memcpy2D, stream: Stream) -> None:
    submit(stream, driver_copy(given))


hipMemcpyHtoD = hipMemcpyDtoH = hipMemcpyDtoD
hipMemcpyHtoDAsync = hipMemcpyDtoHAsync = hipMemcpyDtoDAsync
hipMemcpyParam2D = hipDrvMemcpy2DUnaligned = hipDrvMemcpy3D
hipMemcpyParam2DAsync = hipDrvMemcpy3DAsync
