"""Pointer queries. None reads through the pointer that it is asked about (VM-8)."""

from __future__ import annotations

from struct import pack

from anyhip.backend.seam import Access
from anyhip.base.errors import InvalidValueError, NotSupportedError, Status
from anyhip.capi import abi
from anyhip.capi.bridge import handles, raw
from anyhip.memory import host
from anyhip.runtime.current import enter
from anyhip.space import addresses
from anyhip.space.allocation import Allocation, Kind

# How each attribute is stored, as a struct code. The widths are those of AMD's runtime.
_CODES = {
    abi.HIP_POINTER_ATTRIBUTE_MEMORY_TYPE: "I",
    abi.HIP_POINTER_ATTRIBUTE_DEVICE_POINTER: "Q",
    abi.HIP_POINTER_ATTRIBUTE_HOST_POINTER: "Q",
    abi.HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS: "?",
    abi.HIP_POINTER_ATTRIBUTE_BUFFER_ID: "I",
    abi.HIP_POINTER_ATTRIBUTE_IS_MANAGED: "?",
    abi.HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL: "I",
    abi.HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR: "Q",
    abi.HIP_POINTER_ATTRIBUTE_RANGE_SIZE: "I",
    abi.HIP_POINTER_ATTRIBUTE_MAPPED: "?",
    abi.HIP_POINTER_ATTRIBUTE_ACCESS_FLAGS: "I",
}
_WORD_MAX = (1 << 32) - 1


def hipPointerGetAttributes(address: int) -> abi.hipPointerAttribute_t:
    if not address:
        raise InvalidValueError("the pointer is null")
    allocation = addresses.find(address)
    if allocation is None:
        array = handles.arrays.find(address)
        if array is not None:
            return abi.hipPointerAttribute_t(
                type=abi.hipMemoryTypeArray, device=array.device.ordinal
            )
        return abi.hipPointerAttribute_t(device=abi.hipInvalidDeviceId)
    return abi.hipPointerAttribute_t(
        type=_memory_type(allocation),
        device=allocation.device.ordinal,
        devicePointer=host.device_address(allocation, address, enter().device),
        hostPointer=0 if allocation.kind.on_device else address,
        isManaged=allocation.kind is Kind.MANAGED,
        allocationFlags=allocation.flags,
    )


def _memory_type(allocation: Allocation) -> int:
    if allocation.kind is Kind.MANAGED:
        return abi.hipMemoryTypeManaged
    return abi.hipMemoryTypeDevice if allocation.kind.on_device else abi.hipMemoryTypeHost


def hipPointerGetAttribute(data: int, attribute: int, address: int) -> None:
    code = _code(attribute)
    value = _attributes(address, [attribute]).get(attribute)
    raw.write(data, pack(code, value or 0))
    if value is None:
        raise InvalidValueError(f"{address:#x} has no pointer attribute {attribute}")


def hipDrvPointerGetAttributes(count: int, attributes: int, data: int, address: int) -> None:
    """Attributes that the pointer does not have read as zero."""
    asked, outputs = raw.numbers(attributes, count, "i"), raw.numbers(data, count)
    if not (count and address and all(outputs)):
        raise InvalidValueError(
            "it needs a pointer, and a place for each of at least one attribute"
        )
    known = _attributes(address, asked)
    values = [pack(_code(attribute), known.get(attribute, 0)) for attribute in asked]
    for output, value in zip(outputs, values, strict=True):
        raw.write(output, value)


def _code(attribute: int) -> str:
    if attribute in _CODES:
        return _CODES[attribute]
    if abi.HIP_POINTER_ATTRIBUTE_CONTEXT <= attribute <= abi.HIP_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        raise NotSupportedError(f"pointer attribute {attribute} is not supported")
    raise InvalidValueError(f"{attribute} is not a pointer attribute")


def _attributes(address: int, asked: list[int]) -> dict[int, int]:
    allocation = addresses.find(address)
    if allocation is None:
        array = handles.arrays.find(address)
        if array is None:
            return {}
        return {
            abi.HIP_POINTER_ATTRIBUTE_MEMORY_TYPE: abi.hipMemoryTypeArray,
            abi.HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL: array.device.ordinal,
        }
    if allocation.size > _WORD_MAX and abi.HIP_POINTER_ATTRIBUTE_RANGE_SIZE in asked:
        raise InvalidValueError(
            f"the size of {allocation!r} does not fit 32 bits: use hipMemGetAddressRange"
        )
    device = enter().device
    access: Access = allocation.access(device)
    known = {
        abi.HIP_POINTER_ATTRIBUTE_MEMORY_TYPE: _memory_type(allocation),
        abi.HIP_POINTER_ATTRIBUTE_DEVICE_POINTER: host.device_address(allocation, address, device),
        abi.HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS: allocation.synchronous,
        abi.HIP_POINTER_ATTRIBUTE_BUFFER_ID: allocation.identity() & _WORD_MAX,
        abi.HIP_POINTER_ATTRIBUTE_IS_MANAGED: allocation.kind is Kind.MANAGED,
        abi.HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL: allocation.device.ordinal,
        abi.HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR: allocation.address,
        abi.HIP_POINTER_ATTRIBUTE_RANGE_SIZE: allocation.size,
        abi.HIP_POINTER_ATTRIBUTE_MAPPED: True,
        abi.HIP_POINTER_ATTRIBUTE_ACCESS_FLAGS: access,
    }
    if not allocation.kind.on_device:
        known[abi.HIP_POINTER_ATTRIBUTE_HOST_POINTER] = address
    return known


def hipPointerSetAttribute(value: int, attribute: int, address: int) -> None:
    if attribute != abi.HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS or not address:
        raise InvalidValueError("only the synchronous flag can be set, and not of a null pointer")
    wanted = any(raw.read(value, 1))
    _allocation(address, Status.hipErrorInvalidDevicePointer).synchronous = wanted


def hipMemPtrGetInfo(address: int) -> int:
    return _allocation(address, Status.hipErrorInvalidValue).size if address else 0


def hipMemGetAddressRange(address: int) -> tuple[int, int]:
    allocation = _allocation(address, Status.hipErrorNotFound)
    return allocation.address, allocation.size


def _allocation(address: int, status: Status) -> Allocation:
    allocation = addresses.find(address)
    if allocation is None:
        raise InvalidValueError(f"{address:#x} is in no live allocation", status)
    return allocation
