"""Memory pools."""

from __future__ import annotations

from anyhip.backend.seam import Access
from anyhip.base.errors import DeviceError, InvalidValueError, NotSupportedError, Status
from anyhip.base.settings import settings
from anyhip.capi import abi
from anyhip.capi.bridge import handles, raw
from anyhip.capi.convert import locations
from anyhip.memory.device import DeviceMemory, free_async, memory_of, set_pool_access
from anyhip.memory.pool.pool import MemoryPool
from anyhip.runtime import capturing, process
from anyhip.runtime.capturing import OPEN
from anyhip.runtime.device import Device
from anyhip.runtime.stream import Stream

# The pool's field for each attribute, and its struct code (POOL-4, POOL-5).
_ATTRIBUTES = {
    abi.hipMemPoolReuseFollowEventDependencies: ("follow_events", "i"),
    abi.hipMemPoolReuseAllowOpportunistic: ("opportunistic", "i"),
    abi.hipMemPoolReuseAllowInternalDependencies: ("internal_dependencies", "i"),
    abi.hipMemPoolAttrReleaseThreshold: ("threshold", "Q"),
    abi.hipMemPoolAttrReservedMemCurrent: ("reserved", "Q"),
    abi.hipMemPoolAttrReservedMemHigh: ("reserved_peak", "Q"),
    abi.hipMemPoolAttrUsedMemCurrent: ("used", "Q"),
    abi.hipMemPoolAttrUsedMemHigh: ("used_peak", "Q"),
}


def _memory(device: Device) -> DeviceMemory:
    """Every way to get a pool passes here (POOL-14)."""
    if not settings().pools:
        raise NotSupportedError("HIP_MEM_POOL_SUPPORT=0 has turned memory pools off")
    return memory_of(device)


def hipDeviceGetDefaultMemPool(device: Device) -> MemoryPool:
    return _memory(device).default_pool


def hipDeviceGetMemPool(device: Device) -> MemoryPool:
    return _memory(device).current_pool


def hipDeviceSetMemPool(device: Device, pool: MemoryPool) -> None:
    if pool.device is not device:
        raise DeviceError(f"a pool of {pool.device!r} cannot be current on {device!r}")
    _memory(device).current_pool = pool


def hipMemPoolCreate(given: abi.hipMemPoolProps) -> MemoryPool:
    memory = _memory(locations.pinned_at(given.allocType, given.location))
    pool = memory.create_pool("pool", 0, given.maxSize)
    pool.handle_types = given.handleTypes
    return pool


def hipMemPoolDestroy(pool: MemoryPool) -> None:
    pool.memory.destroy_pool(pool)
    handles.pools.remove(pool)


def hipMallocAsync(size: int, stream: Stream) -> int:
    return hipMallocFromPoolAsync(size, _memory(stream.device).current_pool, stream)


def hipMallocFromPoolAsync(size: int, pool: MemoryPool, stream: Stream) -> int:
    if OPEN and stream.capture is None:
        capturing.guard_unsafe("hipMallocAsync")
    return pool.allocate(size, stream).address if size else 0


def hipFreeAsync(address: int, stream: Stream) -> None:
    _memory(stream.device)
    if OPEN and stream.capture is None:
        capturing.guard_unsafe("hipFreeAsync")
    free_async(address, stream)


def hipMemPoolTrimTo(pool: MemoryPool, keep: int) -> None:
    pool.trim(keep)


def hipMemPoolGetAttribute(pool: MemoryPool, attribute: int, output: int) -> None:
    field, code = _attribute(attribute)
    raw.write_numbers(output, [int(getattr(pool, field))], code)


def hipMemPoolSetAttribute(pool: MemoryPool, attribute: int, given: int) -> None:
    field, code = _attribute(attribute)
    (value,) = raw.numbers(given, 1, code)
    if field in ("used", "reserved") or (field.endswith("_peak") and value):
        raise InvalidValueError("a pool's counters cannot be set, and their peaks only to 0")
    setattr(pool, field, value)


def _attribute(attribute: int) -> tuple[str, str]:
    if attribute not in _ATTRIBUTES:
        raise InvalidValueError(f"{attribute} is not a pool attribute")
    return _ATTRIBUTES[attribute]


def hipMemPoolSetAccess(pool: MemoryPool, descriptions: int, count: int) -> None:
    if count > len(process.devices()):
        raise DeviceError(f"{count} descriptions are more than there are devices")
    changes = locations.access_changes(descriptions, count, Status.hipErrorInvalidDevice)
    set_pool_access(pool, changes)


def hipMemPoolGetAccess(pool: MemoryPool, location: abi.hipMemLocation) -> int:
    return pool.access_of.get(locations.device_at(location), Access.NONE)


def hipMemGetDefaultMemPool(location: abi.hipMemLocation, kind: int) -> MemoryPool:
    return hipDeviceGetDefaultMemPool(locations.pinned_at(kind, location))


def hipMemGetMemPool(location: abi.hipMemLocation, kind: int) -> MemoryPool:
    return hipDeviceGetMemPool(locations.pinned_at(kind, location))


def hipMemSetMemPool(location: abi.hipMemLocation, kind: int, pool: MemoryPool) -> None:
    hipDeviceSetMemPool(locations.pinned_at(kind, location), pool)
