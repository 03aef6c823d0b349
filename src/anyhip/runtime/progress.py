"""How far a device has come with one stream's commands.

Fences cost time, so one is placed only when somebody needs to know.

Locks: `_lock` guards the counters, the marks, the owners and the queue. Nobody waits for the device
under it. Only the queue and the observers take other locks under it, and only their own.
"""

from __future__ import annotations

from collections import deque

from anyhip.backend.seam import Fence, Queue
from anyhip.base.clock import Timeline
from anyhip.base.errors import CaptureError, Error
from anyhip.base.lock import Lock

_MIN_BACKLOG = 32  # Marks and owners that may gather before the queue is asked what has finished.


class Mark:
    """A fence, and the last command that has finished when it is done."""

    count: int
    fence: Fence


class Progress(Timeline):
    """Counts the commands given to a queue, and keeps their owners alive until they finish."""

    def __init__(self) -> None:
        Timeline.__init__(self)
        # The queue carries another library's work too, which we do not count. So whatever refers
        # to its position counts one more command, which stands for that work.
        self.shared = False
        self.queue: Queue | None = None
        self._lock = Lock()
        self._marks: deque[Mark] = deque()
        self._tail: Mark | None = None  # The last mark, while no work has followed it.
        self._owners: deque[tuple[int, object]] = deque()
        self._backlog = _MIN_BACKLOG

    def captured_by_driver(self) -> bool:
        """Whether another library is capturing the queue, which takes no fence meanwhile."""
        return self.shared and self.queue is not None and self.queue.captured()

    def require_uncaptured(self) -> None:
        if self.captured_by_driver():
            raise CaptureError(
                f"another library is capturing {self!r}, so it cannot be waited for or wait. "
                "Launch on that stream, or move this call out of the capture"
            )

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

    def fence_after(self, count: int) -> Fence | None:
        """The earliest fence that covers command `count`, or None if that has finished."""
        with self._lock:
            if count <= self.finished:
                return None
            for mark in self._marks:
                if mark.count >= count:
                    return mark.fence
            return self._mark(False)

    # These are called with the lock held.

    def _count_command(self, has_work: bool) -> int:
        """One without work, such as a free, finishes together with the command before it."""
        if has_work:
            self._tail = None
        elif self.finished == self.count:
            self.finished += 1
        elif self._tail is not None:
            self._tail.count += 1
        self.count += 1
        return self.count

    def _mark(self, timed: bool) -> Fence:
        """A fence after all work so far, some of which is unfinished."""
        if self._tail is None:
            assert self.queue is not None
            self.require_uncaptured()
            mark = Mark.__new__(Mark)
            mark.count = self.count
            try:
                mark.fence = self.queue.signal(timed)
            except Error:
                if timed:
                    raise
                from anyhip.runtime.hostfence import HostFence

                mark.fence = HostFence(self.queue)
                self._owners.append((self.count + 1, mark.fence))  # Until later work has ended.
            self._marks.append(mark)
            self._tail = mark
        return self._tail.fence

    def _poll(self) -> None:
        marks, is_current = self._marks, False
        while marks:
            mark = marks[0]
            if mark.count > self.finished:
                if is_current or not mark.fence.done():
                    return
                # Asking a driver can take as long as a launch, so the last done one is bisected.
                done, pending = 0, len(marks)
                while pending - done > 1:
                    middle = (done + pending) // 2
                    mark = marks[middle]
                    done, pending = (middle, pending) if mark.fence.done() else (done, middle)
                mark = marks[done]
                self.finished, is_current = max(self.finished, mark.count), True
            marks.popleft()
        self._tail = None

    # These are called without it.

    def _limit_backlog(self) -> None:
        if len(self._marks) + len(self._owners) > self._backlog:
            self.reached(self.count)
            self._release_finished()
            self._backlog = _MIN_BACKLOG + 2 * (len(self._marks) + len(self._owners))

    def _release_finished(self) -> None:
        if not self._lock.try_acquire():
            return
        released = []  # Dropped after the lock, since an owner's finalizer may call anything.
        try:
            self._poll()
            while self._owners and self._owners[0][0] <= self.finished:
                released.append(self._owners.popleft())
        finally:
            self._lock.release()
