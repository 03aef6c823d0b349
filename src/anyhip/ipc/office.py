"""The exporting side: it issues handles, and notices when nobody holds them any more."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Sequence

from anyhip.backend.seam import Place
from anyhip.base.errors import OutOfMemoryError
from anyhip.base.lock import Lock
from anyhip.ipc import ledger, transport
from anyhip.ipc.handles import Handle
from anyhip.ipc.native import Cell, Server

_PROBES = 4  # How many tickets that are still held a quick sweep looks at.


class Ticket:
    """An issued handle. Once it is retired and nobody holds it, `on_end` runs."""

    def __init__(self, handle: Handle, cell: Cell) -> None:
        self.handle = handle
        self.cell = cell
        self.awaited = False  # It also lasts until someone has opened it.
        self.on_end: Callable[[], object] | None = None

    def is_awaited(self) -> bool:
        return self.awaited and not self.cell.visits


class Office:
    """A process gets one with its first export. Every step takes constant time."""

    def __init__(self) -> None:
        self.owner = os.urandom(12)
        self.process = os.getpid()
        with transport.system("start sharing with other processes"):
            listener = transport.listen(self.owner)
            try:
                self.ledger = ledger.create(self.owner)
            except BaseException:
                os.close(listener)
                raise
        self._server = Server(listener)
        self._lock = Lock()  # Guards the free cells.
        self._free: list[int] = []
        self._unused = 1
        self._retired: deque[Ticket] = deque()

    def issue(self, description: bytes = b"", places: Sequence[Place] = ()) -> Ticket:
        """A handle whose holders can read the description, and get descriptors for the places."""
        self.sweep()
        index = self._take_cell()
        try:
            cell = self.ledger.cell(index)
            if description:
                self.ledger.describe(index, description)
        except BaseException:
            self._free.append(index)
            raise
        handle = Handle(self.owner, self.process, self.ledger.descriptor, index, os.urandom(16))
        self._server.offer(handle.token, [Place(0, 0, self.ledger.descriptor), *places])
        cell.clear()
        cell.seal = handle.seal
        return Ticket(handle, cell)

    def _take_cell(self) -> int:
        with self._lock:
            if self._free:
                return self._free.pop()
            if self._unused == ledger.MOST_CELLS:
                raise OutOfMemoryError(f"{self._unused - 1} things are shared already: drop some")
            self._unused += 1
            return self._unused - 1

    def revoke(self, ticket: Ticket) -> None:
        """Refuse the handle from now on. Those who hold it keep it."""
        ticket.cell.seal = 0
        self._server.withdraw(ticket.handle.token)

    def retire(self, ticket: Ticket) -> None:
        """End the ticket now, or else in the first sweep that finds it unheld."""
        if not self._end(ticket):
            self._retired.append(ticket)

    def sweep(self, fully: bool = False) -> None:
        """End retired tickets, taking them in turn."""
        probes = len(self._retired) if fully else min(_PROBES, len(self._retired))
        while probes:
            try:
                ticket = self._retired.popleft()
            except IndexError:
                return
            if not self._end(ticket):
                self._retired.append(ticket)
                probes -= 1

    def is_awaited(self) -> bool:
        """Whether something that was sent has yet to be received."""
        return any(ticket.is_awaited() for ticket in self._retired.copy())

    def _end(self, ticket: Ticket) -> bool:
        index = ticket.handle.cell
        if ticket.is_awaited() or self.ledger.is_held(index):
            return False
        if ticket.cell.seal:
            self.revoke(ticket)
            if self.ledger.is_held(index):  # Someone came just before that.
                return False
        on_end, ticket.on_end = ticket.on_end, None
        self._free.append(index)
        if on_end is not None:
            on_end()
        return True
