"""The seam's part for managed memory that migrates between the host and devices."""

from __future__ import annotations

from enum import IntEnum
from typing import Protocol

from anyhip.base.commands import Command

HOST = -1  # As a place, beside the `Properties.ordinal` of devices.


class Advice(IntEnum):
    """The values are HIP's, for setting it. The next number clears it."""

    READ_MOSTLY = 1
    PREFERRED_LOCATION = 3
    ACCESSED_BY = 5


class Prefetch(Command):
    """Move managed pages to a place."""

    def __init__(self, address: int, size: int, place: int) -> None:
        Command.__init__(self)
        self.address, self.size, self.place = address, size, place


class Migration(Protocol):
    """The host and every device can use such memory at all times. Queues take `Prefetch` for it."""

    def allocate(self, size: int) -> int: ...

    def free(self, address: int) -> None:
        """No pending work uses it."""

    def advise(self, address: int, size: int, advice: Advice, wanted: bool, place: int) -> None: ...
