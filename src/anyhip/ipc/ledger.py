"""Ledgers: one sparse shared file for each exporting process, with a cell for each export.

The file starts with the cells, and has room for each one's description far behind them.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable
from functools import partial
from struct import Struct

from anyhip.base import memfd
from anyhip.base.errors import OutOfMemoryError
from anyhip.base.lock import Lock
from anyhip.ipc import transport
from anyhip.ipc.bindings import CELL_SIZE, Cell, File
from anyhip.ipc.handles import Handle, gone, stale
from anyhip.ipc.transport import system
from anyhip.runtime import finalizers
from anyhip.runtime.device import Device

MOST_CELLS = 1 << 20

# Each process that opens a ledger is a visitor, with a number. The owner is the first.
_OWNER = 1
_VISITORS = 1 << 23
_SEGMENT_CELLS = 256  # They are mapped, and pinned, together.
_SEGMENT_SIZE = _SEGMENT_CELLS * CELL_SIZE
_DESCRIPTION_ROOM = 1 << 26
_LENGTH = Struct("I")
_FIRST_READ = 4096
_SEALS = memfd.SHRINK | memfd.GROW | memfd.SEAL


class Ledger:
    """This process's view of a ledger, its own or another's. It takes over the descriptor."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.on_close: Callable[[], None] | None = None
        self._file = File(descriptor)
        self._lock = Lock()  # Guards the three collections.
        self._holds: Counter[int] = Counter()
        self._segments: dict[int, int] = {}
        self._pins: set[tuple[Device, int]] = set()
        try:
            self._file.enter(_visitor(self.cell(0).visit()))
        except BaseException:
            self.close()
            raise

    def cell(self, index: int) -> Cell:
        return Cell(self._file, self._segment(index) + index % _SEGMENT_CELLS * CELL_SIZE)

    def _segment(self, index: int) -> int:
        number = index // _SEGMENT_CELLS
        if number not in self._segments:
            with self._lock, system("map shared cells"):
                if number not in self._segments:
                    self._segments[number] = self._file.map(number * _SEGMENT_SIZE, _SEGMENT_SIZE)
        return self._segments[number]

    def pin(self, index: int, device: Device) -> None:
        """Let the device's streams write to a cell."""
        pin = device, self._segment(index)
        if pin not in self._pins:
            with self._lock:
                if pin not in self._pins:
                    device.backend.pin(pin[1], _SEGMENT_SIZE)
                    self._pins.add(pin)

    def describe(self, index: int, description: bytes) -> None:
        data = _LENGTH.pack(len(description)) + description
        if len(data) > _DESCRIPTION_ROOM:
            raise OutOfMemoryError("the block has too many chunks to be shared")
        with system("describe shared memory"):
            os.pwrite(self.descriptor, data, _description_at(index))

    def description(self, index: int) -> bytes:
        data = os.pread(self.descriptor, _FIRST_READ, _description_at(index))
        end = min(_LENGTH.size + _LENGTH.unpack_from(data)[0], _DESCRIPTION_ROOM)
        if end > len(data):
            data = os.pread(self.descriptor, end, _description_at(index))
        return data[_LENGTH.size : end]

    def hold(self, index: int) -> None:
        with self._lock:
            if index not in self._holds:
                with system("hold a shared cell"):
                    self._file.lock(index)
            self._holds[index] += 1

    def let_go(self, index: int) -> None:
        with self._lock:
            self._holds[index] -= 1
            if not self._holds[index]:
                del self._holds[index]
                self._file.unlock(index)

    def is_held(self, index: int) -> bool:
        """Whether any process holds the cell."""
        return index in self._holds or self._file.is_locked(index)

    def has_owner(self) -> bool:
        return self._file.sees(_OWNER)

    def is_useless(self) -> bool:
        return not self._holds and not self.has_owner()

    def close(self) -> None:
        os.close(self.descriptor)
        if self.on_close is not None:
            self.on_close()
        for address in self._segments.values():
            _unmap([device for device, pinned in self._pins if pinned == address], address)


def _unmap(pinned_for: list[Device], address: int) -> None:
    """Unmap a segment once it is unpinned, which may wait for the whole device."""
    if not pinned_for:
        File.unmap(address, _SEGMENT_SIZE)
    else:
        pinned_for[-1].when_idle(partial(_unpin, pinned_for, address))


def _unpin(pinned_for: list[Device], address: int) -> None:
    pinned_for.pop().backend.unpin(address, _SEGMENT_SIZE)
    _unmap(pinned_for, address)


def _visitor(visit: int) -> int:
    """Numbers come round again, but never the owner's."""
    return visit if visit < _VISITORS else _OWNER + 1 + visit % (_VISITORS - _OWNER - 1)


def _description_at(index: int) -> int:
    return MOST_CELLS * CELL_SIZE + index * _DESCRIPTION_ROOM


class Hold:
    """Keeps a cell, and what it stands for, from being reused for as long as this object lives."""

    _defer = staticmethod(finalizers.defer)
    _release: Callable[[], None] | None = None

    def __init__(self, ledger: Ledger, handle: Handle) -> None:
        self.ledger = ledger
        self.handle = handle
        self.cell = ledger.cell(handle.cell)
        ledger.hold(handle.cell)
        self._release = partial(ledger.let_go, handle.cell)

    def release(self) -> None:
        """Let go now. The cell is not touched again."""
        release, self._release = self._release, None
        if release is not None:
            release()

    def __del__(self) -> None:
        if self._release is not None:
            self._defer(self._release)


# No process may have two descriptors of one ledger, since closing either would drop its locks.
_lock = Lock()
_ledgers: dict[bytes, Ledger] = {}


def create(owner: bytes) -> Ledger:
    """This process's own ledger."""
    descriptor = memfd.create(transport.name_of(owner))
    try:
        os.fchmod(descriptor, 0o600)
        os.ftruncate(descriptor, _description_at(MOST_CELLS))
        memfd.seal(descriptor, _SEALS)
    except OSError:
        os.close(descriptor)
        raise
    ledger = _ledgers[owner] = Ledger(descriptor)
    return ledger


def open_cell(handle: Handle) -> Hold:
    """Hold the cell that a handle names, if the handle is valid."""
    if not 0 < handle.cell < MOST_CELLS:
        raise stale()
    with _lock:
        ledger = _ledgers.get(handle.owner)
        if ledger is None:
            ledger = _ledgers[handle.owner] = Ledger(transport.fetch_ledger(handle))
        hold = Hold(ledger, handle)
    # The exporter breaks the seal and then looks for holds, so one of us sees the other.
    sealed = hold.cell.seal == handle.seal
    if sealed and ledger.has_owner():
        return hold
    hold.release()
    raise gone(handle) if sealed else stale()


def close_useless() -> None:
    """Forget the ledgers of processes that have ended, once nothing of theirs is held."""
    if _lock.try_acquire():
        try:
            for owner, ledger in list(_ledgers.items()):
                if ledger.is_useless():
                    del _ledgers[owner]
                    ledger.close()
        finally:
            _lock.release()
