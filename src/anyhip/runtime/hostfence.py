"""A fence that needs nothing of a driver's but a host call."""

from __future__ import annotations

from threading import Event

from anyhip.backend.seam import Fence, Queue
from anyhip.base.commands import python_call


class HostFence(Fence):
    """Stands in when a queue refuses a fence. Most are placed after their work was submitted,
    when it is too late to fail."""

    def __init__(self, queue: Queue) -> None:
        self._passed = Event()
        self._call = python_call(self._passed.set)
        queue.submit(self._call)

    def done(self) -> bool:
        return self._passed.is_set()

    def wait(self) -> None:
        self._passed.wait()
