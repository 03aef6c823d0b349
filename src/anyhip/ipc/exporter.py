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


class Export:
    """An issued handle. Once it is retired and nobody holds it, `on_end` runs."""

    def __init__(self, handle: Handle, cell: Cell) -> None:
        self.handle = handle
        self.cell = cell
        self.contents: object = None  # Kept alive until another process has received it.
        self.on_end: Callable[[], object] | None = None


class Exporter:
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
        self._unreceived: deque[Export] = deque()
        self._retired: deque[Export] = deque()

    def issue(self, description: bytes = b"", places: Sequence[Place] = ()) -> Export:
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
        return Export(handle, cell)

    def _take_cell(self) -> int:
        with self._lock:
            if self._free:
                return self._free.pop()
            if self._unused == ledger.MOST_CELLS:
                raise OutOfMemoryError(f"{self._unused - 1} things are shared already: drop some")
            self._unused += 1
            return self._unused - 1

    def revoke(self, export: Export) -> None:
        """Refuse the handle from now on. Those who hold it keep it."""
        export.cell.seal = 0
        self._server.withdraw(export.handle.token)

    def retire(self, export: Export) -> None:
        """End the export now, or else in the first sweep that finds it unheld."""
        if not self._end(export):
            self._retired.append(export)

    def keep_until_received(self, export: Export, contents: object) -> None:
        """Keep an object until the export's cell has had a visit, and retire the export then."""
        export.contents = contents
        self._unreceived.append(export)

    def is_awaited(self) -> bool:
        """Whether something that was sent has yet to be received."""
        return not all(export.cell.visits for export in self._unreceived.copy())

    def sweep(self, fully: bool = False) -> None:
        """Let go of what has been received, and end the retired exports that nobody holds."""
        if self._unreceived:
            _sweep(self._unreceived, self._release_if_received, fully)
        if self._retired:
            _sweep(self._retired, self._end, fully)

    def _release_if_received(self, export: Export) -> bool:
        if not export.cell.visits:
            return False
        export.contents = None
        self.retire(export)
        return True

    def _end(self, export: Export) -> bool:
        index = export.handle.cell
        if self.ledger.is_held(index):
            return False
        if export.cell.seal:
            self.revoke(export)
            if self.ledger.is_held(index):  # Someone came just before that.
                return False
        on_end, export.on_end = export.on_end, None
        self._free.append(index)
        if on_end is not None:
            on_end()
        return True


def _sweep(exports: deque[Export], finish: Callable[[Export], bool], fully: bool) -> None:
    """Take exports in turn. Unless `fully`, stop after a few that must stay."""
    probes = len(exports) if fully else min(_PROBES, len(exports))
    while probes:
        try:
            export = exports.popleft()
        except IndexError:
            return
        if not finish(export):
            exports.append(export)
            probes -= 1
