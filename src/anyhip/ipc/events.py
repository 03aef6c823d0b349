"""Events whose latest record, made in any process, is what every process follows (IPC-5)."""

from __future__ import annotations

import time
from collections.abc import Callable, Set
from functools import partial

from anyhip.base.commands import HostCall, WriteValue
from anyhip.base.lock import Lock
from anyhip.ipc import lost_records, state
from anyhip.ipc.bindings import HOLD_QUEUE, LOST, PENDING, Watcher
from anyhip.ipc.exporter import Export
from anyhip.ipc.handles import Handle
from anyhip.ipc.ledger import Hold
from anyhip.runtime import capturing, finalizers
from anyhip.runtime.device import Device
from anyhip.runtime.event import Event
from anyhip.runtime.hostcalls import guard_wait
from anyhip.runtime.stream import Stream

_RETRY_PAUSE = 1e-4

# The runtime's streams that write records, each with the streams that it last waited for.
_helpers_lock = Lock()
_helpers: dict[Stream, set[Stream]] = {}


class Signal:
    """The records in one cell. One thread at a time makes them."""

    def __init__(self, hold: Hold) -> None:
        self.hold = hold
        # At each word our last record: its stream, itself, and the number of its command.
        self._series: dict[int, tuple[Stream, int, int]] = {}

    def record(self, stream: Stream) -> int:
        """Make the stream's work so far the latest record, and return that."""
        hold = self.hold
        hold.ledger.pin(hold.handle.cell, stream.device)
        stream.join_implicit()  # What it refuses is refused before a series is taken.
        record = self._begin_record(stream)
        address, count = hold.cell.word(record)
        write = WriteValue(address, count, 8)
        write.owner = hold
        stream.submit(write)
        self._series[address] = stream, record, stream.count
        hold.cell.latest = record
        if not stream.device.properties.writes_wake:
            lost_records.watch(self)
        return record

    def give_up_lost_records(self) -> bool:
        """Mark those that their streams have passed without writing. Whether any is pending."""
        any_pending = False
        for stream, record, count in list(self._series.values()):
            watcher = self.hold.cell.watch(record, state.alarm(stream.device))
            if watcher.peek() != PENDING:
                continue
            if not stream.reached(count):
                any_pending = True
            elif watcher.peek() == PENDING:
                self.hold.cell.give_up(record)
        return any_pending

    def record_after(self, uses: dict[Stream, int], device: Device) -> int:
        """`record` of commands that streams got earlier, or 0 if those have finished.

        It leaves those streams alone, since other threads may be capturing them.
        """
        uses = {stream: count for stream, count in uses.items() if not stream.reached(count)}
        if not uses:
            return 0
        with _helpers_lock:
            helper = _helper_stream(device, uses.keys())
            for stream, count in uses.items():
                helper.wait_privately(stream, count)
            return self.record(helper)

    def _begin_record(self, stream: Stream) -> int:
        cell, wakes = self.hold.cell, stream.device.properties.writes_wake
        for user, previous, _ in self._series.values():
            if user is stream and (record := cell.extend(previous, wakes)):
                return record
        while not (record := cell.begin(wakes)):
            # Every series has another stream's record pending, so this one follows the latest.
            latest = cell.latest
            if record := cell.extend(latest, wakes):
                self.hold_back(stream, cell.watch(latest, state.alarm(stream.device)))
                break
            time.sleep(_RETRY_PAUSE)  # Another process is just making a record.
        return record

    def pending(self, record: int, device: Device) -> Watcher | None:
        """What follows a record, unless it is known to be done."""
        watcher = self.hold.cell.watch(record, state.alarm(device))
        return watcher if record and is_pending(watcher.peek()) else None

    def hold_back(self, stream: Stream, watcher: Watcher) -> None:
        """Make the stream's later work wait. Its queue does the waiting, without Python."""
        stream.submit(HostCall(HOLD_QUEUE, watcher.address, (watcher, self.hold)))


def _helper_stream(device: Device, sources: Set[Stream]) -> Stream:
    """A helper stream that is behind no work but that of these streams."""
    for helper, earlier in list(_helpers.items()):
        if helper.destroyed:
            del _helpers[helper]
        elif helper.device is device and (earlier <= sources or helper.reached(helper.count)):
            break
    else:
        helper = device.create_stream(blocking=False)
    _helpers[helper] = set(sources)
    return helper


def is_pending(outcome: int) -> bool:
    if outcome == LOST:
        raise state.lost()
    return outcome == PENDING


class SharedEvent(Event):
    """While the latest record is its own it acts as any event does, so clocks know that order."""

    _defer = staticmethod(finalizers.defer)
    _retire: Callable[[], None] | None = None

    def __init__(self, device: Device, timing: bool, handle: Handle | None = None) -> None:
        """A new event, or the one that a handle names."""
        Event.__init__(self, device, timing)
        if handle is None:
            export, self.signal = new_signal()
            self._retire = partial(state.exporter().retire, export)
        else:
            self.signal = Signal(state.open_cell(handle))
        self.handle = self.signal.hold.handle
        self._lock = Lock()  # Puts records in one order, for `point` and for the signal.
        self._own = 0  # The record that `point` stands for.

    def __del__(self) -> None:
        if self._retire is not None:
            self._defer(self._retire)

    def record(self, stream: Stream) -> None:
        if stream.capture is not None or stream.device is not self.device:
            Event.record(self, stream)  # It is refused, or only an edge of a graph.
            return
        stream.require_uncaptured()
        with self._lock:
            # The word comes first, so that once our point has passed, every process can tell.
            record = self.signal.record(stream)
            Event.record(self, stream)
            self._own = record

    def take_over(self, event: Event) -> None:
        """Stand for an ordinary event's record."""
        self.captured = event.captured
        self.point = point = event.point
        uses = {} if point is None else {point.stream: point.count}
        self.signal.hold.cell.latest = self._own = self.signal.record_after(uses, self.device)

    def _foreign(self) -> int:
        """The latest record if another made it, or else 0."""
        latest = self.signal.hold.cell.latest
        return 0 if latest == self._own or self.captured is not None else latest

    def order(self, stream: Stream) -> None:
        record = self._foreign()
        if not record:
            Event.order(self, stream)
        elif stream.capture is not None:
            stream.capture.wait_outside(stream, self)
        elif watcher := self.signal.pending(record, stream.device):
            stream.require_uncaptured()
            self.signal.hold_back(stream, watcher)
        else:
            stream.join_implicit()

    def query(self) -> bool:
        record = self._foreign()
        if not record:
            return Event.query(self)
        watcher = self._watch(record, "hipEventQuery")
        self.device.raise_fault()
        return watcher is None or not is_pending(watcher.look())

    def synchronize(self) -> None:
        record = self._foreign()
        if not record:
            Event.synchronize(self)
            return
        if watcher := self._watch(record, "hipEventSynchronize"):
            guard_wait()
            is_pending(watcher.wait())
        self.device.synchronized()

    def _watch(self, record: int, call: str) -> Watcher | None:
        if capturing.OPEN:
            capturing.guard_unsafe(call)
        return self.signal.pending(record, self.device)


def new_signal() -> tuple[Export, Signal]:
    """A new cell of this process's, which the caller retires."""
    exporter = state.exporter()
    export = exporter.issue()
    return export, Signal(Hold(exporter.ledger, export.handle))
