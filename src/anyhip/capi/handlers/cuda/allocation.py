"""Device memory. Each kind of memory has its own free."""

from __future__ import annotations

from anyhip.base.errors import InvalidValueError
from anyhip.capi import abi
from anyhip.capi.handlers import allocation as hip
from anyhip.space import addresses
from anyhip.space.addresses import round_up
from anyhip.space.allocation import Kind

_PITCH_ALIGNMENT = 512


def require_kind(address: int, kinds: tuple[Kind, ...], call: str) -> None:
    found = addresses.find(address)
    if found is not None and found.kind not in kinds:
        raise InvalidValueError(f"{call} does not free {found!r}")


def require_bytes(size: int) -> int:
    if not size:
        raise InvalidValueError("the driver allocates at least one byte")
    return size


def cudaFree(address: int) -> None:
    require_kind(address, (Kind.DEVICE, Kind.MANAGED), "cudaFree")
    hip.hipFree(address)


def cuMemAlloc(size: int) -> int:
    return hip.hipMalloc(require_bytes(size))


def cudaMallocPitch(width: int, height: int) -> tuple[int, int]:
    return hip.hipMallocPitch(round_up(width, _PITCH_ALIGNMENT), height)


def cuMemAllocPitch(width: int, height: int, element: int) -> tuple[int, int]:
    pitch = round_up(require_bytes(width), _PITCH_ALIGNMENT)
    return hip.hipMemAllocPitch(pitch, require_bytes(height), element)


def cudaMalloc3D(extent: abi.hipExtent) -> abi.hipPitchedPtr:
    address, pitch = cudaMallocPitch(extent.width, extent.height * extent.depth)
    return abi.hipPitchedPtr(ptr=address, pitch=pitch, xsize=extent.width, ysize=extent.height)
