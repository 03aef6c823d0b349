"""The observer that checks a process.

Locks: the checker's lock guards all its state. It is taken under streams' and graph memory's locks,
and only the address space's is taken under it.
"""

from __future__ import annotations

import atexit
import os
import threading
from collections import OrderedDict
from functools import partial
from time import monotonic, sleep

from anyhip.backend.seam import Queue
from anyhip.base.clock import Clock, Timeline
from anyhip.base.commands import Command, Copy, Fill, HostCall, Launch
from anyhip.base.errors import FaultError, InvalidValueError
from anyhip.base.lock import Lock
from anyhip.check import bindings, commands, stacks
from anyhip.check.bindings import Bytes
from anyhip.check.extents import GAP, Extent, Extents, in_host_region
from anyhip.check.findings import LEAK, Finding, Log
from anyhip.check.history import Access, Site
from anyhip.check.host_watch import HostWatcher, TwinPages, Watch
from anyhip.check.order import GraphLaunch, Operation, Track
from anyhip.check.rules import Pointer, Rules
from anyhip.check.stacks import Stack
from anyhip.check.unrolled_graph import Unrolled
from anyhip.compiler.instrument.access_kinds import VARIABLE
from anyhip.graph.hooks import GRAPH_HOOKS
from anyhip.graph.work import Work
from anyhip.memory.variables import ManagedVariable
from anyhip.runtime.device import Device
from anyhip.runtime.hooks import HOOKS
from anyhip.runtime.observers import Observer
from anyhip.runtime.stream import Point, Stream
from anyhip.space import addresses
from anyhip.space.allocation import Allocation

_LEAST_POINTER, _POINTER_END = 1 << 16, 1 << 47
_STALL_SECONDS = 2  # How long a checkpoint waits for work that makes no progress.


class Pending:
    """A command that has yet to be evaluated."""

    __slots__ = ("accesses", "device", "operation", "pointers", "watches")

    def __init__(self, operation: Operation, device: Device) -> None:
        self.operation, self.device = operation, device
        self.accesses: list[tuple[Access, Extent]] = []  # Those that are known beforehand.
        self.pointers: dict[int, Pointer] = {}  # Among a kernel's arguments, by offset.
        self.watches: list[Watch] = []


class Checker(Observer):
    def __init__(self, log: Log) -> None:
        self._lock = Lock()
        self._log = log
        self.pages = TwinPages()
        self._serial = self._checkpoint = 0
        self._tracks: dict[Timeline, Track] = {}
        self._pending: OrderedDict[int, Pending] = OrderedDict()
        self._ends: dict[Stream, tuple[int, int]] = {}  # A serial and a record, while submitting.
        self._called_back: Clock = {}  # What precedes the host functions that have begun.
        self._extents = Extents()
        self._rules = Rules(self._extents, log)
        self._watcher = HostWatcher(self._extents, partial(self._on_host, "host", Stack()))

    # What the runtime tells

    def submitting(self, stream: Stream, command: Command, queue: Queue) -> Command:
        stack = self._caller(stream)
        with self._lock:
            self._catch_up()
            if stream in self._ends:  # The queue refused the previous command.
                del self._pending[self._ends[stream][0]]
            track = self._track(stream)
            client, track.client = track.client, None
            name = commands.name_of(command)
            if client is None:
                operation = self._on_stream(name, stack, stream, stream.count + 1)
            else:
                operation = self._on_stream(name, stack, client, client.count)
            pending = Pending(operation, stream.device)
            if isinstance(command, Launch):
                self._expect_kernel(pending, command)
            else:
                self._expect(pending, command)
            call = (command.function, command.argument) if isinstance(command, HostCall) else ()
            record = bindings.new_record(operation.serial, *call)
            self._pending[operation.serial] = pending
            self._ends[stream] = operation.serial, record
        return commands.checked(command, record)

    def submitted(self, stream: Stream, command: Command, queue: Queue) -> None:
        record = self._ends.pop(stream)[1]
        if not isinstance(command, HostCall):
            queue.submit(HostCall(bindings.END_RECORD, record))

    def passed(self, point: Point) -> None:
        with self._lock:
            self._catch_up()
            clock = point.clock or self._track(point.stream).clock_at(point.count)
            counts = {self._tracks[line]: at for line, at in clock.items() if line in self._tracks}
            if point.stream in self._tracks:
                counts[self._tracks[point.stream]] = point.count
            self._watcher.compare_passing(counts)
            self._conclude()
            serial = self._next_serial()
            for track, count in counts.items():
                track.advance(count, serial, self._rules.oldest)
            self._watcher.release_passed()

    def skipped_wait(self, stream: Stream) -> None:
        stack = self._caller(stream)
        with self._lock:
            track = self._track(stream)
            wait = Operation(self._next_serial(), "wait for an event with no record", stack, track)
            wait.count, wait.skipped_wait = stream.count, None
            track.skipped_wait = wait

    def delegated(self, stream: Stream, helper: Stream) -> None:
        with self._lock:
            self._track(helper).client = stream

    def launching(self, stream: Stream, branches: list[Stream]) -> None:
        """A graph is about to run on these streams of its own."""
        stack = stacks.here()
        with self._lock:
            launch = GraphLaunch(self._track(stream), stack)
            for branch in branches:
                self._track(branch).graph_launch = launch

    def entering(self, branch: Stream, work: Work) -> None:
        with self._lock:
            self._track(branch).node = work.origin

    def allocated(self, allocation: Allocation, stream: Stream | None) -> None:
        is_variable = isinstance(allocation, ManagedVariable)
        if is_variable:
            self.pages.adopt(allocation.address, allocation.size)
        stack = Stack() if is_variable else self._caller(stream)
        with self._lock:
            self._catch_up()
            extent = self._extents.add(allocation, self._step("allocation", stack, stream))
            if is_variable:
                self._watcher.always_watch(extent)
            self._conclude()

    def freed(self, allocation: Allocation, stream: Stream | None, after_uses: bool) -> None:
        stack = self._caller(stream)
        with self._lock:
            self._catch_up()
            extent = self._extents.live.get(allocation.address)
            if extent is not None:
                freed_by = self._on_host("drop", stack) if after_uses else None
                freed_by = freed_by or self._step("free", stack, stream)
                self._extents.end(extent, freed_by)
                self._watcher.forget(extent)
                self._rules.freed(extent, freed_by)
                self._conclude()

    def refused(self, address: int, size: int) -> None:
        stack = stacks.here()
        with self._lock:
            operation = self._on_host("copy or memset, which was refused", stack)
            extent = self._extents.at(address, operation.serial)
            if extent is not None and extent.freed_by is not None:
                touched = Bytes(address, min(size, extent.end - address))
                self._rules.refused(operation, touched, extent, extent.freed_by)

    def keeps(self, stream: Stream) -> bool:
        with self._lock:
            track = self._tracks.get(stream)
            if track is not None and track.passed < track.last:
                return True
            self._tracks.pop(stream, None)
            self._called_back = {at: n for at, n in self._called_back.items() if at is not stream}
            return False

    # Operations

    def _caller(self, stream: Stream | None) -> Stack:
        track = None if stream is None else self._tracks.get(stream)
        return stacks.here() if track is None or track.node is None else track.node

    def _next_serial(self) -> int:
        self._serial += 1
        return self._serial

    def _track(self, stream: Stream) -> Track:
        track = self._tracks.get(stream)
        if track is None:
            track = Track(stream)
            if not stream.retired:
                self._tracks[stream] = track
        return track

    def _on_host(self, what: str, stack: Stack) -> Operation:
        """Something that the host does now.

        It counts as later than the start of every host function that has begun: such a function
        may have woken the host, through a condition variable for instance, which we cannot see.
        """
        operation = Operation(self._next_serial(), what, stack)
        operation.clock = self._called_back
        return operation

    def _on_stream(self, what: str, stack: Stack, stream: Stream, count: int) -> Operation:
        track = self._track(stream)
        track.note(count)
        operation = Operation(self._next_serial(), what, stack, track)
        operation.count = count
        return operation

    def _step(self, what: str, stack: Stack, stream: Stream | None) -> Operation:
        """An allocation or a free, which its stream has just counted."""
        if stream is None:
            return self._on_host(what, stack)
        return self._on_stream(what, stack, stream, stream.count)

    def _expect_kernel(self, pending: Pending, launch: Launch) -> None:
        arguments, serial = launch.arguments, pending.operation.serial
        for index, word in enumerate(memoryview(arguments)[: len(arguments) & -8].cast("Q")):
            if _LEAST_POINTER <= word < _POINTER_END:
                extent = self._extents.at(word, serial)
                if extent is not None and extent.freed_by is None:
                    pending.pointers[8 * index] = Pointer(word, extent)
        given = (pointer.extent for pointer in pending.pointers.values())
        pending.watches = self._watcher.watch_kernel(pending.operation, given)

    def _expect(self, pending: Pending, command: Command) -> None:
        operation = pending.operation
        for site, touched in commands.touches_of(command):
            for extent, part in self._extents.split(touched, operation.serial, False):
                if extent is not None:
                    access = Access(operation, site, part)
                    pending.accesses.append((access, extent))
                    if not extent.kind.on_device:
                        pending.watches.append(self._watcher.watch_known(access, extent))
        operation.may_lag = isinstance(command, Copy | Fill) and not pending.watches
        if isinstance(command, Copy) and _on_device(command.target) > _on_device(command.source):
            self._watcher.uploading(command.source, command.source + command.width, self._serial)

    # Evaluating

    def catch_up(self) -> None:
        with self._lock:
            self._catch_up()

    def _catch_up(self) -> None:
        entries = bindings.take_entries()
        if not entries:
            return
        try:
            for what, serial, sites, access in entries:
                if access is not None:
                    self._host_touched(serial, *access)
                elif what == bindings.CALL_BEGAN:
                    self._call_began(self._pending[serial].operation)
                else:
                    self._ended(self._pending[serial], sites)
                    del self._pending[serial]
                self._conclude()
        finally:
            bindings.entries_evaluated()

    def _conclude(self) -> None:
        rules = self._rules
        rules.oldest = next(iter(self._pending), self._serial + 1)
        for change in self._watcher.host_writes(rules.oldest):
            for access in change.watch.accesses:
                rules.changed_under(access, change.host, change.bytes, change.watch.extent)
        rules.decide(not self._pending)
        self._extents.expire(rules.oldest)

    def _ended(self, pending: Pending, sites: list[tuple[bytes, Bytes]]) -> None:
        rules, accesses = self._rules, pending.accesses
        rules.oldest = next(iter(self._pending))
        for access, extent in accesses:
            rules.access(access, extent, host_compared=True)
        faulted = bool(sites) and _has_faulted(pending.device)
        for description, touched in sites:
            site = commands.site_of(description)
            pointer = pending.pointers.get(site.argument)
            for end in (touched.end - 1, touched.start) if site.argument == VARIABLE else ():
                if variable := self._extents.at(end, pending.operation.serial):
                    pointer = Pointer(end, variable)
            access = Access(pending.operation, site, touched)
            accesses += rules.kernel_access(access, pending.device, pointer, faulted)
        watches = {watch.extent: watch for watch in pending.watches}
        for watch in pending.watches:
            watch.has_ended = True
            if watch.extent.is_compared:
                watch.accesses = [access for access, extent in accesses if extent is watch.extent]
        for _, extent in accesses:
            if in_host_region(extent.start) and extent not in watches:
                self._watcher.always_watch(extent)

    def _call_began(self, call: Operation) -> None:
        assert call.track is not None
        joined = dict(self._called_back)
        for stream, count in [*call.clock.items(), (call.track.stream, call.count)]:
            joined[stream] = max(joined.get(stream, 0), count)
        self._called_back = joined

    def _host_touched(self, serial: int, flags: int, stack: bytes, touched: Bytes) -> None:
        if serial:  # A host function, which runs in its stream's order.
            operation = self._pending[serial].operation
        else:
            operation = self._on_host("host", Stack((), stack, False))
        for extent, part in self._extents.split(touched, operation.serial, False):
            if extent is not None:
                access = Access(operation, Site(flags), part)
                self._rules.access(access, extent)
                for other in () if serial else self._watcher.unfinished(extent):
                    self._rules.compare(other, access, extent)

    # The end

    def checkpoint(self) -> None:
        """Write out the findings of the work so far. One that comes again is then a new one."""
        left, since = -1, monotonic()
        while monotonic() - since < _STALL_SECONDS:
            with self._lock:
                self._catch_up()
                count = sum(serial > self._checkpoint for serial in self._pending)
            if not count:
                break
            if count != left:
                left, since = count, monotonic()
            sleep(_STALL_SECONDS / 1000)
        with self._lock:
            self._checkpoint = self._serial
            self._log.flush()

    def finish(self) -> None:
        with self._lock:
            self._catch_up()
            self._rules.decide(True)
            leaks: dict[Stack, list[Extent]] = {}
            for extent in self._extents.live.values():
                assert extent.allocated_by is not None
                leaks.setdefault(extent.allocated_by.stack, []).append(extent)
            for stack, (extent, *more) in leaks.items():
                if stack.native_frames():  # Python frees what it allocates.
                    whole = Bytes(extent.start, extent.end - extent.start)
                    self._log.add(Finding(LEAK, extent, whole, ()), 1 + len(more))
            self._log.flush()


def _on_device(address: int) -> bool:
    around = addresses.covering(address)
    return around is not None and around.kind.on_device


def _has_faulted(device: Device) -> bool:
    try:
        device.backend.raise_fault()
    except FaultError:
        return True
    return False


def start(path: str) -> Checker:
    """Check this process, and append its findings to a file."""
    try:
        checker = Checker(Log(path))
    except OSError as error:
        raise InvalidValueError(f"ANYHIP_CHECK={path!r}: {error.strerror}") from None
    HOOKS.exact_order, HOOKS.pool_gap, HOOKS.host_pages = True, GAP, checker.pages
    GRAPH_HOOKS.make_runner, GRAPH_HOOKS.call_site = partial(Unrolled, checker), stacks.here

    def evaluate_meanwhile() -> None:
        while bindings.await_entries():
            checker.catch_up()

    def finish() -> None:
        bindings.close_journal()
        thread.join()
        checker.finish()

    thread = threading.Thread(target=evaluate_meanwhile, name="anyhip check", daemon=True)
    thread.start()
    atexit.register(finish)
    os.register_at_fork(after_in_child=partial(atexit.unregister, finish))
    return checker
