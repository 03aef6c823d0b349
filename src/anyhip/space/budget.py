"""A device's physical memory, counted against its limit."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from anyhip.backend.seam import Backend, Physical
from anyhip.base.errors import OutOfMemoryError
from anyhip.base.lock import Lock

T = TypeVar("T")


def format_size(size: int) -> str:
    """A byte count for people, such as `1.50 GiB`."""
    for power, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >> power:
            return f"{size / (1 << power):.2f} {unit}"
    return f"{size} B"


class MemoryBudget:
    """All of a device's physical memory is created and released here."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.limit = backend.properties.memory
        self.committed = 0
        self._lock = Lock()  # Guards `committed`.

    def available(self) -> int:
        """How many more bytes `create` can give. Other processes may share the device."""
        return min(self.limit - self.committed, self.backend.available())

    def create(self, size: int) -> Physical:
        """New physical memory. On `OutOfMemoryError`, have the pools give back, and try again."""
        return self.charge(size, partial(self.backend.create, size))

    def charge(self, size: int, make: Callable[[], T]) -> T:
        """Make something that takes so many bytes, which the caller later refunds."""
        with self._lock:
            if self.committed + size > self.limit:
                left = format_size(self.limit - self.committed)
                raise OutOfMemoryError(f"{format_size(size)} is more than the {left} left")
            self.committed += size
        try:
            return make()
        except BaseException:
            self.refund(size)
            raise

    def release(self, physical: Physical) -> None:
        """Give back memory that is mapped nowhere."""
        size = physical.size
        self.backend.release(physical)
        self.refund(size)

    def refund(self, size: int) -> None:
        with self._lock:
            self.committed -= size
