"""Pinned and registered host memory."""

from __future__ import annotations

from anyhip.base.errors import InvalidValueError, Status
from anyhip.capi import cuda_abi
from anyhip.capi.handlers import host_memory as hip
from anyhip.capi.handlers.cuda.allocation import require_kind
from anyhip.space import addresses
from anyhip.space.allocation import Kind

_FLAGS = (
    cuda_abi.cudaHostAllocPortable
    | cuda_abi.cudaHostAllocMapped
    | cuda_abi.cudaHostAllocWriteCombined
)


def cudaHostAlloc(size: int, flags: int) -> int:
    if flags & ~_FLAGS:
        raise InvalidValueError(f"{flags:#x} is not a combination of pinned memory flags")
    return hip.hipHostMalloc(size, flags)


def cudaHostGetFlags(address: int) -> int:
    """With one address space, all pinned memory is mapped."""
    return hip.hipHostGetFlags(address) | cuda_abi.cudaHostAllocMapped


def cudaHostRegister(address: int, size: int, flags: int) -> None:
    found = addresses.find(address)
    if found is not None and found.kind is Kind.REGISTERED:
        raise InvalidValueError(
            f"{address:#x} lies in {found!r}", Status.hipErrorHostMemoryAlreadyRegistered
        )
    hip.hipHostRegister(address, size, flags)


def cudaHostUnregister(address: int) -> None:
    require_kind(address, (Kind.REGISTERED,), "cudaHostUnregister")
    hip.hipHostUnregister(address)


def cudaFreeHost(address: int) -> None:
    require_kind(address, (Kind.PINNED,), "cudaFreeHost")
    hip.hipHostFree(address)
