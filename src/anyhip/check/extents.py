"""Which allocation an address belonged to, when an operation was submitted."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from anyhip.check.bindings import Bytes
from anyhip.check.history import History
from anyhip.check.order import Operation
from anyhip.compiler.instrument.regions import HOST_START, in_host_region, is_watched
from anyhip.graph.memory import blocks as graph_memory
from anyhip.memory.pool.pool import Arena
from anyhip.memory.pool.spans import Span
from anyhip.memory.variables import ManagedVariable
from anyhip.memory.virtual import Mapping
from anyhip.space import addresses, pages
from anyhip.space.allocation import Allocation, Kind

GAP = 256  # What pools leave unused after an allocation.
_ALIGNMENT = 256
_FREED_HOST_EXTENTS = 4096  # Their addresses are not used again, so nothing else would end them.
_END = 1 << 64


class Extent:
    """An allocation's addresses, from its start to its free.

    `allocated_by` is None for kinds that observers are not told of, such as variables.
    """

    def __init__(self, allocation: Allocation, allocated_by: Operation | None) -> None:
        self.start, self.end = allocation.address, allocation.address + allocation.size
        self.kind, self.device, self.access = allocation.kind, allocation.device, allocation.access
        self.memory = str(self.kind.value)  # What reports call it.
        self.is_variable = isinstance(allocation, ManagedVariable)
        self.allocated_by = allocated_by
        # With gaps around it, a pointer to its start cannot be one past another extent's end.
        self.has_gap = isinstance(allocation, Span) and allocation.length >= allocation.size + GAP
        # Programs map and register ranges side by side, and use them as one.
        self.may_adjoin = isinstance(allocation, Mapping) or self.kind is Kind.REGISTERED
        self.freed_by: Operation | None = None
        self.history = History()
        self.replaced: list[Segment] = []  # What lay here before, while older work is pending.
        # Host pages that cannot be protected are compared instead.
        self.is_compared = not (self.kind.on_device or in_host_region(self.start))
        self.written = Bytes()  # Of those, what devices wrote while they were being compared.

    def is_present(self) -> bool:
        """Whether its pages can be read."""
        return pages.is_mapped(self.start, self.end - self.start)


class Segment(NamedTuple):
    start: int
    end: int
    extent: Extent | None  # None for addresses of the runtime's that no allocation holds.


class Extents:
    def __init__(self) -> None:
        self.live: dict[int, Extent] = {}
        self._starts: list[int] = []
        self._segments: list[Segment] = []  # The latest extent at each address, freed or not.
        self._expiring: deque[tuple[int, Extent]] = deque()
        self._freed_on_host: deque[int] = deque()
        self._unannounced: dict[Allocation, Extent] = {}
        self._sweep_at = 64

    def add(self, allocation: Allocation, allocated_by: Operation) -> Extent:
        extent = self.live[allocation.address] = Extent(allocation, allocated_by)
        start, end = extent.start, addresses.round_up(extent.end, _ALIGNMENT)
        first, last = bisect_right(self._starts, start), bisect_left(self._starts, end)
        first -= first > 0 and self._segments[first - 1].end > start
        extent.replaced = old = self._segments[first:last]
        new = [Segment(start, end, extent)]
        if old and old[0].start < start:
            new.insert(0, old[0]._replace(end=start))
        if old and old[-1].end > end:
            new.append(old[-1]._replace(start=end))
        self._segments[first:last] = new
        self._starts[first:last] = [segment.start for segment in new]
        self._expiring.append((allocated_by.serial, extent))
        return extent

    def end(self, extent: Extent, freed_by: Operation) -> None:
        extent.freed_by = freed_by
        del self.live[extent.start]
        self._expiring.append((freed_by.serial, extent))
        if in_host_region(extent.start):
            self._freed_on_host.append(extent.start)
            if len(self._freed_on_host) > _FREED_HOST_EXTENTS:
                start = self._freed_on_host.popleft()
                index = bisect_left(self._starts, start)
                if self._starts[index : index + 1] == [start] and start not in self.live:
                    del self._starts[index], self._segments[index]

    def expire(self, oldest: int) -> None:
        """Drop what only operations with earlier serials would need."""
        while self._expiring and self._expiring[0][0] < oldest:
            extent = self._expiring.popleft()[1]
            extent.replaced = []
            if extent.freed_by is not None and extent.freed_by.serial < oldest:
                extent.history.clear()

    def below(self, address: int) -> Extent | None:
        index = bisect_right(self._starts, address)
        return self._segments[index - 1].extent if index else None

    def at(self, address: int, serial: int) -> Extent | None:
        segment = self._segment(address, serial)
        return None if segment is None else segment.extent

    def split(
        self, touched: Bytes, serial: int, faulted: bool
    ) -> Iterator[tuple[Extent | None, Bytes]]:
        """The bytes by extent. Those that are none of the runtime's business are left out."""
        while touched:
            start = touched.start
            segment = self._segment(start, serial, faulted)
            if segment is None:
                following = addresses.overlapping(start, touched.end - start)
                end = min([each.address for each in following] or [touched.end])
                if start < HOST_START < end:
                    end = HOST_START
            else:
                end = segment.end
            if end >= touched.end:
                part, touched = touched, Bytes()
            else:
                span = Bytes(start, max(end - start, 1))
                part, touched = touched & span, touched - span
            if segment is not None:
                yield segment.extent, part

    def _segment(self, address: int, serial: int, faulted: bool = False) -> Segment | None:
        index = bisect_right(self._starts, address)
        segment = self._segments[index - 1] if index else None
        extent = segment.extent if segment is not None and address < segment.end else None
        end = self._starts[index] if index < len(self._starts) else _END
        if extent is not None and segment is not None:
            end = segment.end
            while extent.allocated_by is not None and extent.allocated_by.serial > serial:
                earlier = next((each for each in extent.replaced if each.end > address), None)
                if earlier is None or earlier.start > address or earlier.extent is None:
                    end = end if earlier is None else min(end, earlier.start)
                    break
                extent, end = earlier.extent, min(end, earlier.end)
            if address < extent.end and (
                extent.freed_by is None or extent.freed_by.serial > serial
            ):
                return Segment(address, min(end, extent.end), extent)
        around = addresses.covering(address)
        if around is not None and not in_host_region(address):
            end = min(end, around.address + around.size)
            found = None if isinstance(around, Arena) else around.at(address)
            if isinstance(around, graph_memory.GraphReservation) and not getattr(
                found, "is_kept", False
            ):
                found = None
            if found is not None:
                end = min(end, found.address + found.size)
                return Segment(address, end, self._adopt(found))
        elif not (is_watched(address) or (faulted and not pages.is_mapped(address, 1))):
            return None
        if extent is not None and address < extent.end:
            return Segment(address, min(end, extent.end), extent)
        return Segment(address, end, None)

    def _adopt(self, allocation: Allocation) -> Extent:
        """Variables, registered memory, mappings and imports become known at their first use."""
        known = self._unannounced
        if allocation not in known:
            if len(known) > self._sweep_at:
                for old in [each for each in known if _has_ended(each)]:
                    del known[old]
                self._sweep_at = 64 + 2 * len(known)
            known[allocation] = Extent(allocation, None)
        return known[allocation]


def _has_ended(allocation: Allocation) -> bool:
    around = addresses.covering(allocation.address)
    if around is None or isinstance(around, Arena):
        return True
    return around.at(allocation.address) is not allocation
