"""The exporting side: it issues handles, and notices when nobody holds them any more."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Sequence

from anyhip.backend.seam import Place
from anyhip.base.errors import OutOfMemoryError
from anyhip.base.lock import Lock
from anyhip.ipc import ledger, transport
from anyhip.ipc.bindings import Cell, Server
from anyhip.ipc.handles import Handle

_PROBES = 4


class Ticket:
    """An issued handle. Once it is retired and nobody holds it, `on_end` runs."""

    def __init__(self, handle: Handle, cell: Cell) -> None:
        self.handle = handle
        self.cell = cell
        self.contents: object = None  # What it keeps alive while it is in the post.
        self.on_end: Callable[[], object] | None = None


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
        self._posted: deque[Ticket] = deque()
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

    def post(self, ticket: Ticket, contents: object) -> None:
        """Keep an object until the ticket's cell has had a visit, and retire the ticket then."""
        ticket.contents = contents
        self._posted.append(ticket)

    def is_awaited(self) -> bool:
        """Whether something that was posted has yet to be received."""
        return not all(ticket.cell.visits for ticket in self._posted.copy())

    def sweep(self, fully: bool = False) -> None:
        """Let go of what has been received, and end the retired tickets that nobody holds."""
        if self._posted:
            _sweep(self._posted, self._deliver, fully)
        if self._retired:
            _sweep(self._retired, self._end, fully)

    def _deliver(self, ticket: Ticket) -> bool:
        if not ticket.cell.visits:
            return False
        ticket.contents = None
        self.retire(ticket)
        return True

    def _end(self, ticket: Ticket) -> bool:
        index = ticket.handle.cell
        if self.ledger.is_held(index):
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


def _sweep(tickets: deque[Ticket], finish: Callable[[Ticket], bool], fully: bool) -> None:
    """Take tickets in turn. Unless `fully`, stop after a few that must stay."""
    probes = len(tickets) if fully else min(_PROBES, len(tickets))
    while probes:
        try:
            ticket = tickets.popleft()
        except IndexError:
            return
        if not finish(ticket):
            tickets.append(ticket)
            probes -= 1
