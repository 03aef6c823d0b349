"""Lends a device's queues to its streams, which may outnumber them (STR-6)."""

from __future__ import annotations

from anyhip.backend.seam import Backend, Queue
from anyhip.base.lock import Lock


class QueuePool:
    """With no limit each stream has its own queue. Never called under a stream's lock."""

    def __init__(self, backend: Backend, limit: int) -> None:
        self.limit = limit
        self.backend = backend
        self._lock = Lock()
        self._users: dict[Queue, int] = {}

    def take(self, priority: int, threaded: bool) -> Queue:
        if not self.limit:
            return self.backend.queue(priority, threaded)
        with self._lock:
            if len(self._users) < self.limit:
                queue = self.backend.queue(priority, threaded)
            else:
                queue = min(self._users, key=self._load)
            self._users[queue] = self._users.get(queue, 0) + 1
            return queue

    def give_back(self, queue: Queue) -> None:
        with self._lock:
            if queue in self._users:
                self._users[queue] -= 1
                return
        queue.close()

    def _load(self, queue: Queue) -> tuple[bool, int]:
        return not queue.signal(False).done(), self._users[queue]
