"""Managed memory."""

from __future__ import annotations

from anyhip.base.errors import InvalidValueError
from anyhip.capi import abi, cuda_abi
from anyhip.capi.handlers import managed as hip
from anyhip.runtime.stream import Stream

_HOSTS = (
    cuda_abi.cudaMemLocationTypeHost,
    cuda_abi.cudaMemLocationTypeHostNuma,
    cuda_abi.cudaMemLocationTypeHostNumaCurrent,
)


def cudaMallocManaged(size: int, flags: int) -> int:
    return hip.hipMallocManaged(size, flags) if size else 0


def cudaMemAdvise_v2(address: int, size: int, advice: int, location: abi.hipMemLocation) -> None:
    hip.hipMemAdvise(address, size, advice, _ordinal(location))


def cudaMemPrefetchAsync_v2(
    address: int, size: int, location: abi.hipMemLocation, flags: int, stream: Stream
) -> None:
    if flags:
        raise InvalidValueError(f"the flags must be 0, not {flags:#x}")
    hip.hipMemPrefetchAsync(address, size, _ordinal(location), stream)


def _ordinal(location: abi.hipMemLocation) -> int:
    if location.type == abi.hipMemLocationTypeDevice:
        return location.id
    return abi.hipCpuDeviceId if location.type in _HOSTS else abi.hipInvalidDeviceId
