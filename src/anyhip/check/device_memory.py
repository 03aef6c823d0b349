"""Device memory under the checker: closed to the host, and unwritten when it is allocated."""

from __future__ import annotations

import errno
import os
from bisect import insort

from anyhip.backend.cpu import bindings as cpu_bindings
from anyhip.base.lock import Lock
from anyhip.check import bindings
from anyhip.check.bindings import Fresh
from anyhip.check.extents import Extent
from anyhip.check.order import Operation
from anyhip.compiler.instrument.regions import DEVICE_START, REGION_BYTES, REGION_END
from anyhip.space.addresses import GRANULARITY, round_up

_MARGIN = 1 << 36  # Keeps a biased pointer within the region.


class TwinAddresses:
    """Maps device memory twice: for devices, and with no access at the program's address."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._next = DEVICE_START + _MARGIN  # Addresses go in turn, so freed ones stay unused.
        self._taken: list[tuple[int, int]] = []

    def reserve_range(self, size: int, alignment: int) -> int:
        with self._lock:
            for address in self._next, DEVICE_START + _MARGIN:
                address = round_up(address, max(alignment, GRANULARITY))
                for start, end in self._taken:
                    if start < address + size and address < end:
                        address = round_up(end, max(alignment, GRANULARITY))
                if address + size <= REGION_END - _MARGIN:
                    bindings.reserve_twins(address, size)
                    self._next = address + size + GRANULARITY
                    insort(self._taken, (address, self._next))
                    return address
        raise OSError(errno.ENOMEM, os.strerror(errno.ENOMEM))

    def unreserve_range(self, address: int, size: int) -> None:
        bindings.unreserve_twins(address, size)
        with self._lock:
            self._taken = [each for each in self._taken if each[0] != address]

    def map_file(self, address: int, size: int, descriptor: int, offset: int) -> None:
        bindings.map_closed(address, size, descriptor, offset)
        cpu_bindings.map_file(address + REGION_BYTES, size, descriptor, offset)
        cpu_bindings.intercept_faults(bindings.ON_FAULT)

    def unmap_file(self, address: int, size: int) -> None:
        cpu_bindings.unmap_file(address + REGION_BYTES, size)
        cpu_bindings.unmap_file(address, size)


class FreshMemory:
    """Marks each allocation as unwritten, at the moment when it takes effect.

    A pool lends a stream bytes that its pending work still uses under an earlier allocation. So
    the mark is left to the first command to start of those that are ordered after the new one.
    """

    def __init__(self) -> None:
        self._waiting: dict[Extent, Fresh] = {}
        self._freed: list[tuple[Extent, Fresh]] = []  # A pending command may yet apply these.

    def allocated(self, extent: Extent, is_idle: bool) -> None:
        self._freed = [each for each in self._freed if each[1].is_pending()]
        earlier = [f for e, f in self._freed if e.start < extent.end and extent.start < e.end]
        fresh = Fresh(extent.start, extent.end - extent.start, earlier)
        if is_idle:
            fresh.apply()
        else:
            self._waiting[extent] = fresh

    def freed(self, extent: Extent) -> None:
        if (fresh := self._waiting.pop(extent, None)) and fresh.is_pending():
            self._freed.append((extent, fresh))

    def before(self, operation: Operation) -> list[Fresh]:
        """The marks that a command must make when it starts, unless another has."""
        if not self._waiting:
            return []
        self._waiting = {e: fresh for e, fresh in self._waiting.items() if not fresh.is_done()}
        return [
            fresh
            for extent, fresh in self._waiting.items()
            if extent.allocated_by is not None and extent.allocated_by.precedes(operation)
        ]

    def written(self, extent: Extent, start: int, end: int) -> None:
        """Something that no stream runs has written, or may write, these of its bytes."""
        if fresh := self._waiting.pop(extent, None):
            fresh.cancel()
            start, end = extent.start, extent.end
        bindings.mark_written(start, end - start)
