"""When a stream has a queue: from its first work to its end, or only while it is busy (STR-6)."""

from __future__ import annotations

from anyhip.backend.seam import Queue
from anyhip.base.errors import InvalidValueError, Status
from anyhip.runtime.progress import Progress
from anyhip.runtime.queue_pool import QueuePool

HIGHEST_PRIORITY, LOWEST_PRIORITY = -1, 1


class QueueHolder(Progress):
    """Borrows its queue from the device's pool, and never calls that under its own lock."""

    def __init__(self, pool: QueuePool, priority: int, threaded: bool) -> None:
        Progress.__init__(self)
        self.priority = min(max(priority, HIGHEST_PRIORITY), LOWEST_PRIORITY)
        self.threaded = threaded
        self.destroyed = False
        self._pool = pool
        self._returns_idle_queue = bool(pool.limit)

    def require_alive(self) -> None:
        if self.destroyed:
            raise InvalidValueError(f"{self!r} was destroyed", Status.hipErrorContextIsDestroyed)

    def keep_own_queue(self) -> None:
        """Before any work: take a queue that no other stream can hold up, whatever the limit."""
        self.queue = self._pool.backend.queue(self.priority, self.threaded)
        self._returns_idle_queue = False

    def share(self, queue: Queue | None) -> int:
        """Keep one queue for life, this wrapped one or a new one, and return its native handle."""
        self.require_alive()
        replaced = None
        if self._returns_idle_queue and queue is None:  # The present one may serve other streams.
            queue = self._pool.backend.queue(self.priority)
        if queue is None:
            queue = self._lock_queue()
        else:
            self._lock.acquire()
        try:
            if queue is not self.queue and self.finished < self.count:
                queue.wait(self._mark(False))
            handle = queue.share()
            if queue is not self.queue:
                replaced, self.queue = self.queue, queue
            self.shared, self._returns_idle_queue = True, False
        finally:
            self._lock.release()
        if replaced is not None:
            self._pool.give_back(replaced)
        return handle

    def _lock_queue(self) -> Queue:
        """Take the lock and return the queue, which is borrowed first if there is none."""
        self._lock.acquire()
        while self.queue is None:
            self._lock.release()
            queue = self._pool.take(self.priority, self.threaded)
            self._lock.acquire()
            if self.queue is None and not self.destroyed:
                self.queue = queue
            else:
                self._lock.release()
                self._pool.give_back(queue)
                self.require_alive()
                self._lock.acquire()
        return self.queue

    def _return_queue_if_idle(self) -> None:
        with self._lock:
            queue = self.queue if self.finished == self.count else None
            if queue is not None:
                self.queue = None
        if queue is not None:
            self._pool.give_back(queue)
