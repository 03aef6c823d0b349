"""Streams: the order of commands, among themselves and with the host.

A stream's bases know how far the device has come (progress.py) and hold its queue
(queue_holder.py). Their lock guards the clock too.
"""

from __future__ import annotations

from functools import partial
from itertools import count as counter
from time import monotonic_ns
from typing import TYPE_CHECKING

from anyhip.backend.seam import Fence, Queue
from anyhip.base.clock import Timeline
from anyhip.base.commands import Command, python_call
from anyhip.base.errors import InvalidValueError, Status
from anyhip.base.vector_clock import EMPTY, VectorClock
from anyhip.runtime import capturing
from anyhip.runtime.capturing import OPEN, Sink
from anyhip.runtime.driving import Driver
from anyhip.runtime.foreign_users import make_them_wait, other_streams, wait_for_them
from anyhip.runtime.hooks import HOOKS
from anyhip.runtime.hostcalls import guard_wait, on_queue_thread
from anyhip.runtime.observers import OBSERVERS
from anyhip.runtime.queue_holder import QueueHolder

if TYPE_CHECKING:
    from anyhip.runtime.device import Device

_numbers = counter(1)


class Point:
    """A stream's position at one moment: what an event records and a wait refers to."""

    stream: Stream
    count: int
    clock: VectorClock  # The other streams' work that it is after.
    fence: Fence | None  # None if the work had finished already.

    def done(self) -> bool:
        """Whether the work has finished. If so, the host is ordered after it from now on."""
        if self.fence is not None and self.count > self.stream.finished and not self.fence.done():
            return False
        self._order_host()
        self.stream._note_finished(self)
        return True

    def wait(self) -> None:
        """Block until the work has finished, which orders the host after it."""
        self.wait_privately()
        self._order_host()

    def _order_host(self) -> None:
        if self.count > self.stream.synchronized:
            self.stream.synchronized = self.count
        self.clock.note_synchronized()
        for observer in OBSERVERS:
            observer.passed(self)

    def wait_privately(self) -> None:
        """Block until the work has finished, without promising the program that order."""
        if self.fence is not None:
            if on_queue_thread() and not self.fence.done():
                guard_wait()
            began = monotonic_ns() if OBSERVERS else 0
            self.fence.wait()
            for observer in OBSERVERS:
                observer.waited(self, began)
        self.stream._note_finished(self)


class Stream(QueueHolder):
    """Runs commands in order. Make one with `Device.create_stream`."""

    def __init__(
        self, device: Device, null: Stream | None, blocking: bool, priority: int, threaded: bool
    ) -> None:
        QueueHolder.__init__(self, device.queues, priority, threaded)
        self.device = device
        self.is_null = null is None
        self.blocking = blocking
        self.number = 0 if null is None else next(_numbers)
        self.capture: Sink | None = None
        self.clock = EMPTY
        self._debug_waits = device.debug_waits
        # STR-1 in constant time: a blocking stream knows how much of the null stream it has
        # waited for, and enters itself in the null stream's `_ahead` when it gets new work.
        self._null = null if blocking else None
        self._null_seen = 0
        self._is_ahead = False
        self._ahead: dict[Stream, None] = {}

    def __repr__(self) -> str:
        name = "the null stream" if self.is_null else f"stream {self.number}"
        return f"{name} of device {self.device.ordinal}"

    # Every short cut asks one of these two, so a new state of a stream needs adding only here.

    def is_direct(self) -> bool:
        """Whether a command concerns the queue alone: no observer, capture or debug wait."""
        if OBSERVERS or self.destroyed:
            return False
        return self.capture is None and self._debug_waits is None

    def is_plain(self) -> bool:
        """`is_direct`, and a command would not have to wait for any other stream or library."""
        if OPEN or self.shared or not self.is_direct():
            return False
        return not self._ahead if self._null is None else self._null.count <= self._null_seen

    # Adding work

    def submit(self, command: Command) -> None:
        """Run the command after this stream's earlier work, or capture it."""
        if self.capture is not None:
            self.capture.add(self, command)
            return
        if command.owner is not None and type(command.owner) is Driver:
            diverted = command.owner.divert(command, self)
            if diverted is None:
                return
            command = diverted
        if self.shared and self.captured_by_driver():
            assert self.queue is not None
            self.queue.adopt_into_capture(command)
        else:
            others = other_streams(command, self)
            if others is None and self._debug_waits is None:
                self._enqueue(command)
            else:
                self._enqueue_between(command, others or [])

    def try_submit(self, command: Command) -> bool:
        """`submit` a command whose resources are private, if only the queue would see it."""
        if not self.is_direct() or (self.shared and self.captured_by_driver()):
            return False
        self._enqueue(command)
        return True

    def _enqueue_between(self, command: Command, others: list[Stream | None]) -> None:
        """Enqueue, between the waits that other libraries and the debug settings need."""
        wait_for_them(self, others)
        if self._debug_waits is not None:
            self._debug_waits.before(self, command)
        self._enqueue(command)
        make_them_wait(self, others)
        if self._debug_waits is not None:
            self._debug_waits.after(self, command)

    def _enqueue(self, command: Command) -> None:
        self.join_implicit()
        queue = self._lock_queue()
        try:
            if OBSERVERS:
                self._submit_observed(command, queue)
            else:
                queue.submit(command)
                self._count(True)
            count = self.count
            if command.resources is not None:
                for resource in command.resources:
                    resource.touch(self, count)
            if command.owner is not None:
                self._owners.append((count, command.owner))
        finally:
            self._lock.release()
        if command.owner is not None:
            self._limit_backlog()

    def _submit_observed(self, command: Command, queue: Queue) -> None:
        given = command
        for observer in OBSERVERS:
            given = observer.submitting(self, given, queue)
        queue.submit(given)
        self._count(True)
        for observer in OBSERVERS:
            observer.submitted(self, command, queue)

    def tick(self) -> int:
        """Count a command that gives the device no work, such as a free, and return its number."""
        if not self.captured_by_driver():
            self.join_implicit()
        return self.tick_quietly()

    def try_tick(self) -> int:
        """`tick_quietly` if it would only count, with no wait for the lock. Otherwise 0."""
        if self.shared or self._lock.claims or not self.is_direct():
            return 0
        return self._count(False)

    def tick_quietly(self) -> int:
        """`tick` for a finalizer: it adds no wait and never raises."""
        for observer in OBSERVERS:
            observer.ticked(self)
        self._lock.acquire()
        count = self.count if self.destroyed else self._count(self.shared)
        self._lock.release()
        return count

    def _count(self, has_work: bool) -> int:
        if not self._is_ahead and self._null is not None:
            self._is_ahead = True
            self._null._ahead[self] = None
        return self._count_command(has_work)

    # Waiting for other streams

    def follow(self, point: Point) -> None:
        """Order later work after the point, as the API promises to the program."""
        self.require_uncaptured()
        self.join_implicit()
        self._follow(point)

    def wait_privately(self, other: Stream, count: int) -> None:
        """Hold later work until the other's command has finished, without promising that order."""
        if not self.follows(other, count):
            self._wait(other.fence_after(count))

    def follows(self, timeline: Timeline, count: int) -> bool:
        """Whether this stream's next command is ordered after command `count` of `timeline`."""
        return timeline is self or self.clock.get(timeline, 0) >= count

    def _follow(self, point: Point) -> None:
        other = point.stream
        if self.follows(other, point.count):
            return
        if point.count > other.finished:
            self._wait(point.fence)
        self._lock.acquire()
        try:
            self.clock = self.clock.join(point.clock, other, point.count)
            self._count(False)  # Whoever follows this stream from here on gets the new clock.
        finally:
            self._lock.release()
        for observer in OBSERVERS:
            observer.followed(self, point)

    def _wait(self, fence: Fence | None) -> None:
        if fence is None:
            return
        queue = self._lock_queue()
        try:
            if queue.wait(fence):
                self._count(True)
            else:  # The fence is another back end's, so one of our threads waits for it.
                call = python_call(partial(_wait_for, fence))
                queue.submit(call)
                self._owners.append((self._count(True), call.owner))
        finally:
            self._lock.release()
        self._limit_backlog()

    def join_implicit(self) -> None:
        """Add the waits between the null stream and blocking streams that new work needs."""
        if self.destroyed:
            self.require_alive()
        null = self._null
        if null is not None:
            if null.count > self._null_seen:
                point = null.point(False)
                self._follow(point)
                self._null_seen = point.count
        elif self.is_null:
            if OPEN:
                capturing.guard_null_stream(self.device, "work on the null stream")
            if self._ahead:
                self._join_blocking()

    def _join_blocking(self) -> None:
        # A stream leaves `_ahead` only once the wait is in place, so that another thread's work
        # on the null stream cannot slip in before it.
        for other in list(self._ahead):
            point = other.point(False)
            self._follow(point)
            other._leave_ahead(self, point.count)

    def _leave_ahead(self, null: Stream, count: int) -> None:
        self._lock.acquire()
        if self._is_ahead and self.count == count:
            self._is_ahead = False
            del null._ahead[self]
        self._lock.release()

    # The host's waits

    def point(self, timed: bool) -> Point:
        """The present position. A timed one also notes when the device passes it."""
        point = Point.__new__(Point)
        point.stream = self
        if timed:
            self._lock_queue()
        else:
            self._lock.acquire()
        try:
            if timed or (self.shared and not (self.destroyed or self.captured_by_driver())):
                self._count(True)
            point.count = self.count
            point.clock = self.clock
            point.fence = self._mark(timed) if self.finished < self.count else None
        finally:
            self._lock.release()
        self._limit_backlog()
        return point

    def _note_finished(self, point: Point) -> None:
        """The host has seen that the device passed the point."""
        if point.count > self.finished:
            self.finished = point.count
        point.clock.note_finished()
        if self._marks or self._owners:
            self._release_finished()
        if self._returns_idle_queue:
            self._return_queue_if_idle()

    def synchronize(self) -> None:
        """Block until all work so far has finished, and report a fault."""
        self._host_point("hipStreamSynchronize").wait()
        self.device.synchronized()

    def wait_until(self, count: int, promised: bool = True) -> None:
        """Block until command `count` has finished, and for as little later work as can be."""
        if count <= self.synchronized and not (OBSERVERS and HOOKS.exact_order):
            return
        point = self.point(False)
        if count < point.count:
            point.count, point.clock, point.fence = count, EMPTY, self.fence_after(count)
        if promised:
            point.wait()
        else:
            point.wait_privately()

    def query(self) -> bool:
        """Whether all work so far has finished."""
        done = self._host_point("hipStreamQuery").done()
        self.device.raise_fault()
        return done

    def _host_point(self, call: str) -> Point:
        self.require_alive()
        if self.capture is not None:
            self.capture.refuse(call)
        self.require_uncaptured()
        if self.is_null:
            self.join_implicit()
        if OPEN:
            capturing.guard_unsafe(call)
        return self.point(False)

    # The end

    def destroy(self) -> None:
        """End the stream without waiting. Its pending work still runs."""
        if self.is_null:
            raise InvalidValueError(
                "the null stream cannot be destroyed", Status.hipErrorInvalidHandle
            )
        if self.capture is not None:
            self.capture.abandon(self)
        with self._lock:
            self.require_alive()
            if self.shared:
                self._count(True)
            if self.finished < self.count:
                self._mark(False)
            self.destroyed = True
            queue, self.queue = self.queue, None
        if queue is not None:
            self._pool.give_back(queue)
        self.device.stream_destroyed(self)

    def close(self) -> None:
        """`destroy`, unless that has happened: a device reset may have come first."""
        if not (self.destroyed or self.is_null):
            self.destroy()

    def try_retire(self) -> bool:
        """Let go of everything, if this destroyed stream has finished."""
        if not self.reached(self.count):
            return False
        self._release_finished()
        for observer in OBSERVERS:
            if observer.keeps(self):
                return False
        if self._null is not None:
            self._leave_ahead(self._null, self.count)
        self.retire()
        self.clock = EMPTY
        return True


def _wait_for(fence: Fence) -> None:
    fence.wait()
