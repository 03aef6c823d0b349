from collections.abc import Sequence
from typing import final

from anyhip.backend.seam import Place

BATCH: int  # The most descriptors in one answer of the server.
CELL_SIZE: int
HOLD_QUEUE: int  # A host function that waits for the `Watcher` at an address.
PENDING: int
DONE: int
LOST: int

@final
class File:
    """A ledger's descriptor. Closing any descriptor of that file drops all this process's locks."""

    def __init__(self, descriptor: int) -> None: ...
    def map(self, offset: int, size: int) -> int: ...
    @staticmethod
    def unmap(address: int, size: int) -> None: ...
    def enter(self, number: int) -> None:
        """Be that visitor, until the file is closed or the process dies."""

    def sees(self, number: int) -> bool:
        """Whether that visitor is still there."""

    def lock(self, cell: int) -> None: ...
    def unlock(self, cell: int) -> None: ...
    def is_locked(self, cell: int) -> bool:
        """Whether another process holds the cell."""

@final
class Cell:
    """Shared words, read and written atomically. A record is a number other than 0."""

    seal: int
    latest: int

    def __init__(self, file: File, address: int) -> None: ...
    def clear(self) -> None: ...
    @property
    def visits(self) -> int: ...
    def visit(self) -> int:
        """Count a visit, and return its number."""

    def begin(self, wakes: bool) -> int:
        """A new record on a series of its own, or 0 if none is free."""

    def give_up(self, record: int) -> None:
        """Mark a pending record of this process's as lost."""
    def extend(self, previous: int, wakes: bool) -> int:
        """A record that will finish after `previous`, or 0 if another has taken that series."""

    def word(self, record: int) -> tuple[int, int]:
        """The address of the 8 bytes that finish a record, and the value to write there."""

    def watch(self, record: int, alarm: Alarm) -> Watcher: ...

@final
class Alarm:
    def take(self) -> bool:
        """Whether a queue has given up on a lost record since the last call."""

@final
class Watcher:
    """Tells whether a record is `PENDING`, `DONE` or `LOST` with the process that made it."""

    @property
    def address(self) -> int: ...
    def peek(self) -> int:
        """It reads only memory, so it may miss a loss."""

    def look(self) -> int: ...
    def wait(self) -> int:
        """Block while it is pending. On the main thread Ctrl-C interrupts it."""

@final
class Server:
    def __init__(self, listener: int) -> None: ...
    def offer(self, token: bytes, places: Sequence[Place]) -> None: ...
    def withdraw(self, token: bytes) -> None: ...
