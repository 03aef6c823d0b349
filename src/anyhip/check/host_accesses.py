"""What the host's own accesses mean: to pinned, managed and device memory, and through MPI."""

from __future__ import annotations

import threading

from anyhip.check import bindings, stacks
from anyhip.check.bindings import Bytes, HostAccess
from anyhip.check.device_memory import FreshMemory
from anyhip.check.extents import Extent, Extents
from anyhip.check.findings import Finding, Log
from anyhip.check.history import Access, Site
from anyhip.check.host_watch import HostWatcher
from anyhip.check.order import Operation
from anyhip.check.rules import Rules
from anyhip.check.stacks import Stack
from anyhip.compiler.instrument.access_kinds import ATOMIC, WRITES
from anyhip.compiler.instrument.kinds import HOST_ACCESS

# Further flags, from native/library_calls.hpp: an MPI call made it, and its effect is unknown.
_BY_MPI, _UNKNOWN = 1 << 4, 1 << 5


class HostAccesses:
    def __init__(
        self, extents: Extents, rules: Rules, watcher: HostWatcher, fresh: FreshMemory, log: Log
    ) -> None:
        self._extents, self._rules, self._watcher = extents, rules, watcher
        self._fresh, self._log = fresh, log
        self._submitters: dict[Operation, int] = {}  # The thread behind each pending host function.
        self._running: list[Operation] = []
        self._opened: set[Extent] = set()  # Device memory that a wrong access has opened.
        self._any_opened = False
        self.allocating: Operation | None = None  # The latest allocation.

    def call_submitted(self, call: Operation) -> None:
        self._submitters[call] = threading.get_ident()

    def call_began(self, call: Operation) -> None:
        self._running.append(call)

    def ended(self, operation: Operation) -> None:
        if self._submitters.pop(operation, None) is not None and operation in self._running:
            self._running.remove(operation)

    def touched(self, operation: Operation, noted: HostAccess) -> None:
        """The operation is the host function that made the access, or else the host."""
        # A host function may hand its work to another thread, and hold its stream up meanwhile.
        if operation.track is None:
            operation.during = [c for c in self._running if self._submitters[c] != noted.thread]
        site = Site(noted.flags & (WRITES | ATOMIC))
        for extent, part in self._extents.split(noted.bytes, operation.serial, False):
            if extent is None:
                continue
            access = Access(operation, site, part)
            if extent.kind.on_device and not noted.flags & _BY_MPI:
                self._in_device_memory(access, extent, Stack((), noted.stack))
                continue
            if extent.kind.on_device:  # Derived types and collectives reach further than we know.
                self._fresh.written(extent, part.start, extent.end)
            if not noted.flags & _UNKNOWN:
                self._rules.access(access, extent)
                for other in self._watcher.unfinished(extent) if operation.track is None else ():
                    self._rules.compare(other, access, extent)

    def _in_device_memory(self, access: Access, extent: Extent, stack: Stack) -> None:
        self._any_opened = True
        allocated_by = extent.allocated_by
        # The Python API lends its arrays to NumPy and PyTorch on the CPU.
        is_from_c = allocated_by.stack.native_frames() if allocated_by else stacks.has_c_api()
        if not is_from_c:
            self._fresh.written(extent, extent.start, extent.end)
            bindings.set_device_pages(extent.start, extent.end, True)
            return
        self._opened.add(extent)
        self._fresh.written(extent, extent.start, extent.end)
        operation = access.operation
        if caller := stack.native_frames():
            # It was the runtime's, inside a call. An allocation only writes where it is told to.
            if self.allocating is None or self.allocating.stack.native_frames() != caller:
                return
            operation = Operation(operation.serial, "allocation, for its result", stack)
        touched = access.bytes & Bytes(extent.start, extent.end - extent.start)
        self._log.add(Finding(HOST_ACCESS, extent, touched, ((operation, access.site),)))

    def close_device_memory(self, new: Extent | None = None) -> None:
        """Close what wrong accesses have opened, and a new allocation, whose pages may be open."""
        if new is not None and self._any_opened:
            self._opened.add(new)
        while self._opened:
            extent = self._opened.pop()
            bindings.set_device_pages(extent.start, extent.end, False)
