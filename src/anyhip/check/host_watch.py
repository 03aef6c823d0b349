"""Watches the host memory that unfinished work may use, until the host has passed that work.

Pinned and managed memory is mapped twice. Devices use the twin, and the program's pages are
protected. Other host memory, such as registered memory, is compared with a copy.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from anyhip.backend.cpu import bindings as cpu_bindings
from anyhip.check import bindings
from anyhip.check.bindings import Bytes
from anyhip.check.extents import Extent, Extents
from anyhip.check.history import Access
from anyhip.check.order import Operation, Track
from anyhip.compiler.instrument.access_kinds import WRITES
from anyhip.compiler.instrument.regions import DEVICE_START, HOST_START, for_device
from anyhip.space import pages

_SCANNED_BYTES, _SCANNED_EXTENTS = 64 << 10, 256  # In the search for stored pointers.
_MOST_COMPARED_FOR_KERNEL, _MOST_COMPARED = 4 << 20, 256 << 20


class Watch:
    """An operation may use a range of an extent. A kernel's accesses are known only at its end."""

    def __init__(self, operation: Operation, extent: Extent, known: Access | None) -> None:
        self.operation, self.extent, self.known = operation, extent, known
        self.start, self.end = (known.bytes.start, known.bytes.end) if known else _bounds(extent)
        self.writes = known is None or bool(known.site.flags & WRITES)
        self.accesses: list[Access] = []  # Filled when the operation has ended.
        self.has_ended = False
        self.contents: bytes | None = None

    def protect(self) -> None:
        if not self.extent.is_compared:
            bindings.protect_pages(self.start, self.end, self.writes)


class Change(NamedTuple):
    """Compared bytes have changed under a watch. Work that has yet to end may have done it."""

    host: Operation
    watch: Watch
    bytes: Bytes


class HostWatcher:
    def __init__(self, extents: Extents, new_write: Callable[[], Operation]) -> None:
        self._extents, self._new_write = extents, new_write
        self._watches: dict[Extent, dict[tuple[Track | None, int, int, bool], Watch]] = {}
        self._stored: set[Extent] = set()  # Devices may hold pointers to these.
        self._changes: deque[Change] = deque()

    def watch_known(self, access: Access, extent: Extent) -> Watch:
        """A copy, a memset or a stream value has been submitted."""
        return self._add(Watch(access.operation, extent, access))

    def watch_kernel(self, operation: Operation, given: Iterable[Extent]) -> list[Watch]:
        """Watch the host memory that its arguments lead to, and all that devices may know of."""
        reached = list({*self._stored, *(extent for extent in given if not extent.kind.on_device)})
        seen = set(reached)
        for extent in reached:
            if len(reached) < _SCANNED_EXTENTS and extent.freed_by is None:
                fresh = set(self._pointed_at(*_bounds(extent), operation.serial)) - seen
                reached += fresh
                seen |= fresh
        return [
            self._add(Watch(operation, extent, None)) for extent in reached if not extent.freed_by
        ]

    def uploading(self, start: int, end: int, serial: int) -> None:
        """Host memory is being copied to a device, perhaps with pointers to host memory in it."""
        if pages.is_mapped(start, min(end - start, _SCANNED_BYTES)):
            self._stored.update(self._pointed_at(start, end, serial))

    def always_watch(self, extent: Extent) -> None:
        """Kernels reach it by a pointer that no search finds."""
        if extent.freed_by is None:
            self._stored.add(extent)

    def _pointed_at(self, start: int, end: int, serial: int) -> Iterator[Extent]:
        data = bindings.read(for_device(start), min(end - start, _SCANNED_BYTES))
        for word in set(bindings.words(data, HOST_START, DEVICE_START)):
            extent = self._extents.at(word, serial)
            if extent is not None and extent.freed_by is None:
                yield extent

    def _add(self, watch: Watch) -> Watch:
        watches = self._watches.setdefault(watch.extent, {})
        key = watch.operation.track, watch.start, watch.end, watch.writes
        if watch.extent.is_compared:
            if key in watches:
                self._compare(watches[key])
            limit = _MOST_COMPARED if watch.known else _MOST_COMPARED_FOR_KERNEL
            if watch.end - watch.start <= limit and not (watch.known and watch.writes):
                watch.contents = bindings.read(watch.start, watch.end - watch.start)
        else:
            cpu_bindings.intercept_faults(bindings.ON_FAULT)
        watches[key] = watch
        watch.protect()
        return watch

    def unfinished(self, extent: Extent) -> list[Access]:
        """What the operations that have not ended are known to do to the extent."""
        watches = self._watches.get(extent, {}).values()
        return [watch.known for watch in watches if watch.known and not watch.has_ended]

    def compare_passing(self, counts: dict[Track, int]) -> None:
        """The host is about to pass these counts."""
        for extent, watches in self._watches.items():
            for watch in watches.values() if extent.is_compared else ():
                track = watch.operation.track
                if track is not None and counts.get(track, 0) >= watch.operation.count:
                    self._compare(watch)

    def _compare(self, watch: Watch) -> None:
        if watch.contents is not None and watch.extent.is_present():
            changed = bindings.differences(watch.start, watch.contents)
            if changed:
                self._changes.append(Change(self._new_write(), watch, changed))
        watch.contents = None

    def host_writes(self, oldest: int) -> Iterator[Change]:
        """The changes that no device explains, now that all work that might have has ended."""
        while self._changes and self._changes[0].host.serial < oldest:
            change = self._changes.popleft()
            yield change._replace(bytes=change.bytes - change.watch.extent.written)

    def release_passed(self) -> None:
        for extent, watches in list(self._watches.items()):
            passed = [key for key, watch in watches.items() if _is_passed(watch.operation)]
            for watch in map(watches.pop, passed):
                if not extent.is_compared:
                    bindings.open_pages(watch.start, watch.end)
            for watch in watches.values() if passed else ():
                watch.protect()
            if not watches:
                del self._watches[extent]
                if not self._changes:
                    extent.written = Bytes()

    def forget(self, extent: Extent) -> None:
        self._watches.pop(extent, None)
        self._stored.discard(extent)


def _bounds(extent: Extent) -> tuple[int, int]:
    return extent.start, extent.end


def _is_passed(operation: Operation) -> bool:
    return operation.track is not None and operation.track.passed >= operation.count
