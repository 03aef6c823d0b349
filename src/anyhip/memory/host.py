"""Host memory that every device can use at the same address (VM-2): pinned, registered, managed."""

from __future__ import annotations

import os

from anyhip.base.errors import InvalidValueError, OutOfMemoryError, Status
from anyhip.base.lock import Lock
from anyhip.memory.device import Resettable, memory_of
from anyhip.runtime import process
from anyhip.runtime.device import Device
from anyhip.runtime.hooks import HOOKS, Pages
from anyhip.runtime.observers import OBSERVERS
from anyhip.runtime.stream import Stream
from anyhip.space import addresses, pages
from anyhip.space.allocation import Allocation, Kind
from anyhip.space.budget import format_size

_registering = Lock()  # Makes checking for an overlap and adding the range one step.


class HostMemory(Resettable):
    """Pinned for every device. It owns its pages, unless it is registered."""

    def free(self, stream: Stream | None) -> None:
        if stream is not None or self.kind is Kind.REGISTERED:
            super().free(stream)
        self.release()

    def reset(self) -> None:
        self.release()

    def release(self) -> None:
        """End it. No pending work uses it."""
        forget(self)
        for observer in OBSERVERS:
            observer.freed(self, None, False)
        if self.kind is not Kind.REGISTERED:
            HOOKS.host_pages.unmap_pages(self.address, self.size)


def register(address: int, size: int, device: Device, flags: int) -> None:
    """Pin the program's own memory. Registering the very same range again only sets its flags."""
    if not size or not pages.is_mapped(address, size):
        raise InvalidValueError(f"the {size} bytes at {address:#x} are not host memory")
    known = addresses.find(address)
    if known and (known.kind, known.address, known.size) == (Kind.REGISTERED, address, size):
        known.flags = flags
        return
    memory = HostMemory(address, size, Kind.REGISTERED, device)
    memory.flags = flags
    memory_of(device)
    adopt(memory)


def unregister(address: int) -> None:
    """Undo `register`, once the device's work has finished (STR-3)."""
    memory = addresses.find(address)
    if not (
        isinstance(memory, HostMemory)
        and memory.kind is Kind.REGISTERED
        and memory.address == address
    ):
        raise InvalidValueError(
            f"no registered memory starts at {address:#x}", Status.hipErrorHostMemoryNotRegistered
        )
    memory.device.drain()
    memory.release()


def adopt(allocation: Allocation) -> None:
    """Pin pages that exist already, and let the address space know them."""
    with _registering:
        for other in addresses.overlapping(allocation.address, allocation.size):
            registered = other.kind is Kind.REGISTERED
            raise InvalidValueError(
                f"{allocation!r} would overlap {other!r}",
                Status.hipErrorHostMemoryAlreadyRegistered if registered else None,
            )
        _pin(allocation.address, allocation.size)
        addresses.add(allocation)


def forget(allocation: Allocation) -> None:
    """Undo `adopt`. No pending work uses the pages."""
    with _registering:
        if not addresses.remove(allocation):
            raise InvalidValueError(f"the memory at {allocation.address:#x} is already free")
        unpin(allocation.address, allocation.size)


def map_pinned(size: int, source: Pages = pages) -> int:
    """The address of new pages that are pinned for every device."""
    total = os.sysconf("SC_PHYS_PAGES") * pages.PAGE
    address = source.map_pages(size) if size < total else 0
    if not address:
        raise OutOfMemoryError(
            f"the host has no room for {format_size(size)}: it has {format_size(total)} in all"
        )
    try:
        _pin(address, size)
    except BaseException:
        source.unmap_pages(address, size)
        raise
    return address


def _pin(address: int, size: int) -> None:
    pinned = []
    try:
        for device in process.devices():
            device.backend.pin(address, size)
            pinned.append(device)
    except BaseException:
        for device in pinned:
            device.backend.unpin(address, size)
        raise


def unpin(address: int, size: int) -> None:
    for device in process.devices():
        device.backend.unpin(address, size)
