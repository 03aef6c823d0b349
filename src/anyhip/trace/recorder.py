"""Records commands as they are submitted. Their device times come from timed fences."""

from __future__ import annotations

from typing import Any

from anyhip.backend.seam import Fence, Queue
from anyhip.base.commands import Command, Copy, Fill, Launch
from anyhip.base.errors import Error
from anyhip.base.library_call import LibraryCall
from anyhip.base.thread_state import thread_number
from anyhip.memory.device import Holder, memory_of
from anyhip.memory.pool.pool import MemoryPool
from anyhip.runtime.device import Device
from anyhip.runtime.observers import Observer
from anyhip.runtime.stream import Point, Stream
from anyhip.trace.bindings import now, untrack

_BATCH = 1024  # Commands whose fences may gather on a stream before the finished ones are read.
_CLOSE = 3000  # Nanoseconds between two calls, within which the second is right behind the first.


class Slice:
    """One command. It holds nothing that the command used."""

    kind: type[Command]
    name: str | None  # Of a kernel.
    detail: Any  # A kernel's shape, or the bytes of a copy or fill.
    count: int
    thread: int
    host_start: int
    host_end: int
    start: float  # On the device, by the host's clock.
    end: float
    before: Fence | None  # None if it starts when the previous command ends.
    after: Fence | None  # Both are dropped once they have been read.


class Track:
    """One stream's commands. The stream's lock guards it."""

    def __init__(self, stream: Stream, origin: Fence, time: int) -> None:
        self.stream = stream
        self.slices: list[Slice] = []
        self.timed = 0  # How many slices have their device times.
        # Each fence is measured from the one before, since a long interval loses precision.
        self._fence, self._time = origin, float(time)
        self._open: Slice | None = None
        self._count = -1

    def begin(self, queue: Queue) -> None:
        made = self._open = Slice.__new__(Slice)
        untrack(made)
        made.host_start = now()
        # A command that is queued right behind another needs no fence of its own to start.
        if self._count == self.stream.count:
            previous = self.slices[-1]
            is_close = made.host_start - previous.host_end < _CLOSE
            if previous.after is not None and (is_close or not previous.after.done()):
                made.before = None
                return
        made.before = queue.signal(True)

    def end(self, command: Command, queue: Queue, thread: int) -> None:
        made = self._open
        assert made is not None
        made.after = queue.signal(True)
        made.kind, made.name, made.detail = type(command), None, None
        if isinstance(command, Launch):
            launch = command
            made.name, made.detail = launch.kernel.name, launch.shape
        elif isinstance(command, LibraryCall):
            made.name = command.name
        elif isinstance(command, (Copy, Fill)):
            box: Any = command
            made.detail = box.width * box.height * box.depth
        made.count = self._count = self.stream.count
        made.thread = thread
        self.slices.append(made)
        if len(self.slices) % _BATCH == 0:
            self.read_times(False)
        made.host_end = now()

    def read_times(self, wait: bool) -> None:
        while self.timed < len(self.slices):
            each = self.slices[self.timed]
            assert each.after is not None
            if not each.after.done():
                if not wait:
                    return
                each.after.wait()
            each.start = self._time if each.before is None else self._time_of(each.before)
            each.end = self._time_of(each.after)
            each.start = min(max(each.start, each.host_start), each.end)
            each.before = each.after = None
            self.timed += 1

    def _time_of(self, fence: Fence) -> float:
        try:
            self._time += fence.since(self._fence) * 1e6
        except Error:  # After a fault a device keeps no times.
            return self._time
        self._fence = fence
        return self._time


class Gauge:
    """A pool's counters, as last sampled."""

    def __init__(self, name: str, device: int) -> None:
        self.name, self.device = name, device
        self.used = self.reserved = 0


class Recorder(Observer):
    """Its flat lists hold rows of plain values, which the garbage collector need not visit."""

    def __init__(self) -> None:
        self.tracks: dict[Stream, Track] = {}
        self.calls: list[Any] = []  # Name, thread, start and end.
        self.arrows: list[Any] = []  # A stream and its count, then the same of one that waits.
        self.counters: list[Any] = []  # Time, gauge, used and reserved.
        self._origins: dict[Device, tuple[Fence, int]] = {}
        self._holders: dict[Device, list[Holder]] = {}
        self._gauges: dict[Holder, Gauge] = {}
        self._changed: Device | None = None
        self._changed_at = 0

    def submitting(self, stream: Stream, command: Command, queue: Queue) -> Command:
        if self._changed is not None:
            self.sample_pools()
        track = self.tracks.get(stream)
        if track is None:
            origin, time = self._origin(stream.device)
            track = self.tracks[stream] = Track(stream, origin, time)
        track.begin(queue)
        return command

    def submitted(self, stream: Stream, command: Command, queue: Queue) -> None:
        track = self.tracks[stream]
        track.end(command, queue, thread_number())

    def _origin(self, device: Device) -> tuple[Fence, int]:
        """A fence whose time on the host's clock is known: the best of a few round trips."""
        if device not in self._origins:
            queue = device.backend.queue(0)
            trips: list[tuple[int, int, int, Fence]] = []
            for _ in range(8):
                sent, fence = now(), queue.signal(True)
                fence.wait()
                trips.append((now() - sent, sent, len(trips), fence))
            queue.close()
            length, sent, _, fence = min(trips)
            self._origins.setdefault(device, (fence, sent + length // 2))
        return self._origins[device]

    def followed(self, stream: Stream, point: Point) -> None:
        self.arrows.extend((point.stream, point.count, stream, stream.count))

    def waited(self, point: Point, began: int) -> None:
        self.called(f"wait for {point.stream!r}", began)
        self.ticked(point.stream)  # Pools release memory after a wait.

    def called(self, name: str, began: int) -> None:
        self.calls.extend((name, thread_number(), began, now()))

    def ticked(self, stream: Stream) -> None:
        # The pool changes only after this, so its counters are read at the next event.
        if self._changed is not None:
            self.sample_pools()
        own: Stream = stream
        self._changed, self._changed_at = own.device, now()

    def sample_pools(self) -> None:
        device, self._changed = self._changed, None
        if device is None:
            return
        if device not in self._holders:
            self._holders[device] = memory_of(device).holders
        for holder in self._holders[device]:
            gauge = self._gauges.get(holder)
            if gauge is None:
                gauge = self._gauges[holder] = Gauge(holder.name, device.ordinal)
            if isinstance(holder, MemoryPool):
                pool = holder  # Compiled, this reads two fields.
                used, reserved = pool.used, pool._chunks.reserved
            else:
                used, reserved = holder.used, holder.reserved
            if used != gauge.used or reserved != gauge.reserved:
                gauge.used, gauge.reserved = used, reserved
                self.counters.extend((self._changed_at, gauge, used, reserved))
