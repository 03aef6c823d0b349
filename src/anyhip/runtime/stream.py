"""Streams: the order of commands, and how far the device has come.

Locks: a stream's lock guards its counters, clock, marks and queue. No other lock is requested
under it, and nobody waits for the device under it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from itertools import count as counter
from time import monotonic_ns
from typing import TYPE_CHECKING

from anyhip.backend.seam import Fence, Queue
from anyhip.base.clock import Clock, Timeline, join
from anyhip.base.commands import Command, python_call
from anyhip.base.errors import CaptureError, Error, InvalidValueError, Status
from anyhip.base.lock import Lock
from anyhip.runtime import capturing
from anyhip.runtime.capturing import OPEN, Sink
from anyhip.runtime.hooks import HOOKS
from anyhip.runtime.hostcalls import RUNNING, guard_wait
from anyhip.runtime.observers import OBSERVERS

if TYPE_CHECKING:
    from anyhip.runtime.device import Device

HIGHEST_PRIORITY, LOWEST_PRIORITY = -1, 1

_MIN_BACKLOG = 32  # Marks and owners that may gather before the stream asks what has finished.
_numbers = counter(1)


class Mark:
    """A fence, and the last command that has finished when it is done."""

    count: int
    fence: Fence


class Point:
    """A stream's position at one moment: what an event records and a wait refers to."""

    stream: Stream
    count: int
    clock: Clock  # The other streams' work that it is after.
    fence: Fence | None  # None if the work had finished already.

    def done(self) -> bool:
        """Whether the work has finished. If so, the host is ordered after it from now on."""
        if self.fence is not None and not self.fence.done():
            return False
        self._order_host()
        self.stream.observe(self)
        return True

    def wait(self) -> None:
        """Block until the work has finished, which orders the host after it."""
        self.wait_privately()
        self._order_host()

    def _order_host(self) -> None:
        if self.count > self.stream.synchronized:
            self.stream.synchronized = self.count
        if self.clock is not self.stream._passed_clock:
            for timeline, count in self.clock.items():
                timeline.synchronized = max(timeline.synchronized, count)
            self.stream._passed_clock = self.clock
        for observer in OBSERVERS:
            observer.passed(self)

    def wait_privately(self) -> None:
        """Block until the work has finished, without promising the program that order."""
        if self.fence is not None:
            if RUNNING and not self.fence.done():
                guard_wait()
            began = monotonic_ns() if OBSERVERS else 0
            self.fence.wait()
            for observer in OBSERVERS:
                observer.waited(self, began)
        self.stream.observe(self)


class Stream(Timeline):
    """Runs commands in order. Make one with `Device.create_stream`."""

    def __init__(
        self, device: Device, null: Stream | None, blocking: bool, priority: int, threaded: bool
    ) -> None:
        Timeline.__init__(self)
        self.device = device
        self.is_null = null is None
        self.blocking = blocking
        self.priority = min(max(priority, HIGHEST_PRIORITY), LOWEST_PRIORITY)
        self.number = 0 if null is None else next(_numbers)
        self.threaded = threaded
        # It carries another library's work too, which we do not count. So whatever refers to its
        # position counts one more command, which stands for that work.
        self.shared = False
        self.destroyed = False
        self.capture: Sink | None = None
        self.clock: Clock = {}
        self._lock = Lock()
        self._switches = device.switches
        self._queue: Queue | None = None
        self._lends_queue = bool(device.queues.limit)
        self._marks: deque[Mark] = deque()
        self._tail: Mark | None = None  # The last mark, while no work has followed it.
        self._owners: deque[tuple[int, object]] = deque()
        self._backlog = _MIN_BACKLOG
        self._observed_clock = self._passed_clock = self.clock
        # STR-1 in constant time: a blocking stream knows how much of the null stream it has
        # waited for, and enters itself in the null stream's `_ahead` when it gets new work.
        self._null = null if blocking else None
        self._null_seen = 0
        self._is_ahead = False
        self._ahead: dict[Stream, None] = {}

    def __repr__(self) -> str:
        name = "the null stream" if self.is_null else f"stream {self.number}"
        return f"{name} of device {self.device.ordinal}"

    # Adding work

    def submit(self, command: Command) -> None:
        """Run the command after this stream's earlier work, or capture it."""
        if self.capture is not None:
            self.capture.add(self, command)
        elif self.captured_by_driver():
            assert self._queue is not None
            self._queue.adopt_into_capture(command)
        else:
            partners = _partner_streams(command, self)
            if partners is None and self._switches is None:
                self._enqueue(command)
            else:
                self._enqueue_between(command, partners or [])

    def try_submit(self, command: Command) -> bool:
        """`submit` a command that has no partners, unless more than the queue would see it."""
        is_seen = OBSERVERS or self.capture is not None or self._switches is not None
        if is_seen or self.captured_by_driver():
            return False
        self._enqueue(command)
        return True

    def _enqueue_between(self, command: Command, partners: list[Stream | None]) -> None:
        """Order it both ways with other libraries' streams, or with the host, which is None."""
        switches = self._switches
        for other in partners:
            if other is not None:
                other.require_uncaptured()
                self.follow(other.point(False))
        if switches is not None and switches.waits_before(command):
            self.join_implicit()
            self.point(False).wait_privately()
        self._enqueue(command)
        for other in partners:
            if other is not None:
                other.follow(self.point(False))
        if switches is not None and switches.waits_after(command):
            self.point(False).wait_privately()
            self.device.backend.raise_fault()
        if None in partners:
            self.point(False).wait()
            self.device.raise_fault()

    def tick(self) -> int:
        """Count a command that gives the device no work, such as a free, and return its number."""
        if not self.captured_by_driver():
            self.join_implicit()
        return self.tick_quietly()

    def is_plain(self) -> bool:
        """Whether `tick` would do nothing but count: no wait, no capture and no observer."""
        if OBSERVERS or OPEN or self.destroyed or self.shared or self.capture is not None:
            return False
        return not self._ahead if self._null is None else self._null.count <= self._null_seen

    def try_tick(self) -> int:
        """`tick_quietly` if it takes no wait for the lock and nobody observes it, and else 0."""
        if OBSERVERS or self.destroyed or self.shared or self._lock.claims:
            return 0
        return self._count_idly()

    def tick_quietly(self) -> int:
        """`tick` for a finalizer: it adds no wait and never raises."""
        for observer in OBSERVERS:
            observer.ticked(self)
        self._lock.acquire()
        if self.destroyed:
            count = self.count
        else:
            count = self._count_work() if self.shared else self._count_idly()
        self._lock.release()
        return count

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

    def _enqueue(self, command: Command) -> None:
        self.join_implicit()
        queue = self._lock_queue()
        try:
            if OBSERVERS:
                self._submit_observed(command, queue)
            else:
                queue.submit(command)
                self._count_work()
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
        self._count_work()
        for observer in OBSERVERS:
            observer.submitted(self, command, queue)

    def _follow(self, point: Point) -> None:
        other = point.stream
        if self.follows(other, point.count):
            return
        if point.count > other.finished:
            self._wait(point.fence)
        self._lock.acquire()
        try:
            self.clock = join(self.clock, point.clock, other, point.count)
            self._count_idly()  # Whoever follows this stream from here on gets the new clock.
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
                self._count_work()
            else:  # The fence is another back end's, so one of our threads waits for it.
                call = _host_wait(fence)
                queue.submit(call)
                self._owners.append((self._count_work(), call.owner))
        finally:
            self._lock.release()
        self._limit_backlog()

    def _count_work(self) -> int:
        self._tail = None
        return self._count()

    def _count_idly(self) -> int:
        if self.finished == self.count:
            self.finished += 1
        elif self._tail is not None:
            self._tail.count += 1
        return self._count()

    def _count(self) -> int:
        if not self._is_ahead and self._null is not None:
            self._is_ahead = True
            self._null._ahead[self] = None
        self.count += 1
        return self.count

    # The queue

    def _lock_queue(self) -> Queue:
        """Take the lock and return the queue, which is borrowed first if there is none."""
        self._lock.acquire()
        while self._queue is None:
            self._lock.release()
            queue = self.device.queues.take(self.priority, self.threaded)
            self._lock.acquire()
            if self._queue is None and not self.destroyed:
                self._queue = queue
            else:
                self._lock.release()
                self.device.queues.give_back(queue)
                self.require_alive()
                self._lock.acquire()
        return self._queue

    def _give_back_queue(self) -> None:
        """Under a queue limit an idle stream holds no queue."""
        with self._lock:
            queue = self._queue if self.finished == self.count else None
            if queue is not None:
                self._queue = None
        if queue is not None:
            self.device.queues.give_back(queue)

    def share(self, queue: Queue | None) -> int:
        """Keep one queue for life, this wrapped one or a new one, and return its native handle."""
        self.require_alive()
        replaced = None
        if self._lends_queue and queue is None:  # The present queue may serve other streams too.
            queue = self.device.backend.queue(self.priority)
        if queue is None:
            queue = self._lock_queue()
        else:
            self._lock.acquire()
        try:
            if queue is not self._queue and self.finished < self.count:
                queue.wait(self._mark(False))
            handle = queue.share()
            if queue is not self._queue:
                replaced, self._queue = self._queue, queue
            self.shared, self._lends_queue = True, False
        finally:
            self._lock.release()
        if replaced is not None:
            self.device.queues.give_back(replaced)
        return handle

    def intercept(self) -> Callable[[], bool]:
        """Catch other libraries' work on this shared stream, until the result is called."""
        self.point(False)  # No fence can be placed meanwhile.
        return self.device.backend.intercept(self._queue)

    def captured_by_driver(self) -> bool:
        return self.shared and self._queue is not None and self._queue.captured()

    def require_uncaptured(self) -> None:
        if self.captured_by_driver():
            raise CaptureError(
                f"another library is capturing {self!r}, so it cannot be waited for or wait. "
                "Launch on that stream, or move this call out of the capture"
            )

    # Progress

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
                self._count_work()
            point.count = self.count
            point.clock = self.clock
            point.fence = self._mark(timed) if self.finished < self.count else None
        finally:
            self._lock.release()
        self._limit_backlog()
        return point

    def fence_after(self, count: int) -> Fence | None:
        """The earliest fence that covers command `count`, or None if that has finished."""
        with self._lock:
            if count <= self.finished:
                return None
            for mark in self._marks:
                if mark.count >= count:
                    return mark.fence
            return self._mark(False)

    def _mark(self, timed: bool) -> Fence:
        """A fence after all work so far. The lock is held, and some work is unfinished."""
        if self._tail is None:
            assert self._queue is not None
            self.require_uncaptured()
            mark = Mark.__new__(Mark)
            mark.count = self.count
            try:
                mark.fence = self._queue.signal(timed)
            except Error:
                if timed:
                    raise
                from anyhip.runtime.hostfence import HostFence

                mark.fence = HostFence(self._queue)
                self._owners.append((self.count + 1, mark.fence))  # Until later work has ended.
            self._marks.append(mark)
            self._tail = mark
        return self._tail.fence

    def reached(self, count: int) -> bool:
        if count <= self.finished:
            return True
        # Pools ask under their own locks, and this one may be held across a slow driver call.
        if not self._lock.try_acquire():
            return False
        try:
            if self._tail is None and self.finished < self.count:
                mark = self._marks[-1] if self._marks else None
                if (mark is None or mark.count < count) and not self.captured_by_driver():
                    self._mark(False)
            self._poll()
        finally:
            self._lock.release()
        return count <= self.finished

    def _poll(self) -> None:
        marks = self._marks
        while marks:
            mark = marks[0]
            if mark.count > self.finished:
                if not mark.fence.done():
                    return
                self.finished = mark.count
            marks.popleft()
        self._tail = None

    def observe(self, point: Point) -> None:
        """The host has seen that the point was passed: note what has finished, and tidy up."""
        _raise_finished(self, point.count)
        if point.clock is not self._observed_clock:
            for timeline, count in point.clock.items():
                _raise_finished(timeline, count)
            self._observed_clock = point.clock
        if self._marks or self._owners:
            self._tidy()
        if self._lends_queue:
            self._give_back_queue()

    def _limit_backlog(self) -> None:
        if len(self._marks) + len(self._owners) > self._backlog:
            self.reached(self.count)
            self._tidy()
            self._backlog = _MIN_BACKLOG + 2 * (len(self._marks) + len(self._owners))

    def _tidy(self) -> None:
        if not self._lock.try_acquire():
            return
        released = []  # Dropped after the lock, since an owner's finalizer may call anything.
        try:
            self._poll()
            while self._owners and self._owners[0][0] <= self.finished:
                released.append(self._owners.popleft())
        finally:
            self._lock.release()

    # The API's waits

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
            point.count, point.clock, point.fence = count, {}, self.fence_after(count)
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

    def require_alive(self) -> None:
        if self.destroyed:
            raise InvalidValueError(f"{self!r} was destroyed", Status.hipErrorContextIsDestroyed)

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
                self._count_work()
            if self.finished < self.count:
                self._mark(False)
            self.destroyed = True
            queue, self._queue = self._queue, None
        if queue is not None:
            self.device.queues.give_back(queue)
        self.device.stream_destroyed(self)

    def close(self) -> None:
        """`destroy`, unless that has happened: a device reset may have come first."""
        if not (self.destroyed or self.is_null):
            self.destroy()

    def retire(self) -> bool:
        """Let go of everything, if this destroyed stream has finished."""
        if not self.reached(self.count):
            return False
        self._tidy()
        for observer in OBSERVERS:
            if observer.keeps(self):
                return False
        if self._null is not None:
            self._leave_ahead(self._null, self.count)
        self.retired = True
        self.clock = self._observed_clock = self._passed_clock = {}
        return True


def _partner_streams(command: Command, own: Stream) -> list[Stream | None] | None:
    """The other streams on which other libraries use the command's memory now, if any."""
    streams: list[Stream | None] | None = None
    asked = None
    if command.resources is not None:
        for resource in command.resources:
            if resource.partners is not None and resource.partners is not asked:
                asked = resource.partners
                for partner in asked:
                    stream = partner.stream()
                    if stream is not own and (streams is None or stream not in streams):
                        streams = [stream] if streams is None else [*streams, stream]
    return streams


def _host_wait(fence: Fence) -> Command:
    return python_call(fence.wait)


def _raise_finished(timeline: Timeline, count: int) -> None:
    if count > timeline.finished:
        timeline.finished = count
