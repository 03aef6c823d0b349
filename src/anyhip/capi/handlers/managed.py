"""Managed memory."""

from __future__ import annotations

from anyhip.base.errors import InvalidValueError
from anyhip.base.settings import settings
from anyhip.capi import abi
from anyhip.capi.bridge import raw
from anyhip.memory import host
from anyhip.memory.advice import Pages
from anyhip.runtime import capturing, process
from anyhip.runtime.capturing import OPEN
from anyhip.runtime.current import enter
from anyhip.runtime.stream import Stream
from anyhip.space import addresses, pages
from anyhip.space.allocation import Allocation, Kind

_WORD = 4
# The attribute that each piece of advice changes, and whether it sets or clears it.
_ADVICE = {
    abi.hipMemAdviseSetReadMostly: (abi.hipMemRangeAttributeReadMostly, True),
    abi.hipMemAdviseUnsetReadMostly: (abi.hipMemRangeAttributeReadMostly, False),
    abi.hipMemAdviseSetPreferredLocation: (abi.hipMemRangeAttributePreferredLocation, True),
    abi.hipMemAdviseUnsetPreferredLocation: (abi.hipMemRangeAttributePreferredLocation, False),
    abi.hipMemAdviseSetAccessedBy: (abi.hipMemRangeAttributeAccessedBy, True),
    abi.hipMemAdviseUnsetAccessedBy: (abi.hipMemRangeAttributeAccessedBy, False),
    abi.hipMemAdviseSetCoarseGrain: (abi.hipMemRangeAttributeCoherencyMode, True),
    abi.hipMemAdviseUnsetCoarseGrain: (abi.hipMemRangeAttributeCoherencyMode, False),
}
_LOCATIONS = abi.hipMemRangeAttributePreferredLocation, abi.hipMemRangeAttributeLastPrefetchLocation


def hipMallocManaged(size: int, flags: int) -> int:
    if not size or flags not in (abi.hipMemAttachGlobal, abi.hipMemAttachHost):
        raise InvalidValueError(
            "managed memory needs a size, and to be attached globally or to the host"
        )
    if OPEN:
        capturing.guard_unsafe("hipMallocManaged")
    return host.allocate(size, enter().device, Kind.MANAGED, flags).address


def hipMemPrefetchAsync(address: int, size: int, location: int, stream: Stream) -> None:
    allocation = _range(address, size)
    code = _location_code(location)
    if stream.capture is None:
        stream.tick()
    if allocation is not None and allocation.kind is Kind.MANAGED:
        Pages(allocation, address, size).set(abi.hipMemRangeAttributeLastPrefetchLocation, code)


def hipMemAdvise(address: int, size: int, advice: int, location: int) -> None:
    if advice not in _ADVICE:
        raise InvalidValueError(f"{advice} is not a piece of memory advice")
    if _range(address, size) is None:
        return
    advised = _managed_pages(address, size)
    attribute, wanted = _ADVICE[advice]
    if attribute == abi.hipMemRangeAttributeAccessedBy:
        advised.set((attribute, _location_code(location)), wanted)
    elif attribute == abi.hipMemRangeAttributePreferredLocation and wanted:
        advised.set(attribute, _location_code(location))
    else:
        advised.set(attribute, wanted)


def hipMemRangeGetAttribute(
    data: int, length: int, attribute: int, address: int, size: int
) -> None:
    raw.write_numbers(data, _attribute(length, attribute, address, size), "i")


def hipMemRangeGetAttributes(
    data: int, lengths: int, attributes: int, count: int, address: int, size: int
) -> None:
    outputs = raw.numbers(data, count)
    if not count or not all(outputs):
        raise InvalidValueError("each of at least one attribute needs a place for its value")
    asked = zip(raw.numbers(lengths, count), raw.numbers(attributes, count, "i"), strict=True)
    values = [_attribute(length, attribute, address, size) for length, attribute in asked]
    for output, value in zip(outputs, values, strict=True):
        raw.write_numbers(output, value, "i")


def _attribute(length: int, attribute: int, address: int, size: int) -> list[int]:
    listed = attribute == abi.hipMemRangeAttributeAccessedBy
    if not length or length % _WORD or (length != _WORD and not listed):
        raise InvalidValueError(f"attribute {attribute} does not have {length} bytes")
    if attribute == abi.hipMemRangeAttributeCoherencyMode:
        return [_coherency(address, size)]
    advised = _managed_pages(address, size)
    if attribute == abi.hipMemRangeAttributeReadMostly:
        return [advised.common(attribute) or 0]
    if attribute in _LOCATIONS:
        return [(advised.common(attribute) or 0) + abi.hipInvalidDeviceId]
    if not listed:
        raise InvalidValueError(f"{attribute} is not a range attribute")
    locations = [*range(len(process.devices())), abi.hipCpuDeviceId]
    found = [each for each in locations if advised.common((attribute, _location_code(each)))]
    return (found + [abi.hipInvalidDeviceId] * (length // _WORD))[: length // _WORD]


def _coherency(address: int, size: int) -> int:
    """What the program asked for (DBG-6). In fact host memory is always coherent."""
    allocation = _range(address, size)
    coarse: int | None = allocation is not None and allocation.kind.on_device
    if allocation is not None and allocation.kind is Kind.MANAGED:
        coarse = Pages(allocation, address, size).common(abi.hipMemRangeAttributeCoherencyMode)
    elif allocation is not None and allocation.kind is Kind.PINNED:
        flags = allocation.flags
        asked = not flags or flags & (abi.hipHostMallocMapped | abi.hipHostMallocCoherent)
        coarse = flags & abi.hipHostMallocNonCoherent or not (asked or settings().host_coherent)
    if coarse is None:
        return abi.hipMemRangeCoherencyModeIndeterminate
    return (
        abi.hipMemRangeCoherencyModeCoarseGrain if coarse else abi.hipMemRangeCoherencyModeFineGrain
    )


def hipStreamAttachMemAsync(stream: Stream, address: int, size: int, flags: int) -> None:
    """Every stream and the host may always use managed memory, so it only checks."""
    if flags not in (abi.hipMemAttachGlobal, abi.hipMemAttachHost, abi.hipMemAttachSingle):
        raise InvalidValueError(f"{flags:#x} is not a way to attach memory")
    if flags == abi.hipMemAttachSingle and stream.is_null:
        raise InvalidValueError("memory cannot be attached to the null stream alone")
    allocation = addresses.find(address)
    if allocation is None:
        _range(address, size)
    elif allocation.kind is not Kind.MANAGED or size not in (0, allocation.size):
        raise InvalidValueError(
            f"only whole managed allocations attach, and this is {allocation!r}"
        )


def _range(address: int, size: int) -> Allocation | None:
    """The allocation around a range, or None for pageable memory that the device can use."""
    allocation = addresses.find(address)
    if allocation is not None:
        if 0 < size <= allocation.extent(address):
            return allocation
    elif size and enter().device.properties.host_visible and pages.is_mapped(address, size):
        return None
    raise InvalidValueError(f"the {size} bytes at {address:#x} are not within one allocation")


def _managed_pages(address: int, size: int) -> Pages:
    allocation = _range(address, size)
    if allocation is None or allocation.kind is not Kind.MANAGED:
        raise InvalidValueError(f"{address:#x} is not managed memory")
    return Pages(allocation, address, size)


def _location_code(location: int) -> int:
    """A device or the host as a positive number. Zero stands for `hipInvalidDeviceId`."""
    if location != abi.hipCpuDeviceId:
        process.device(location)
    return location - abi.hipInvalidDeviceId
