"""Physical memory on the CPU: extents of one sparse file in RAM for each device.

An offset is never used twice, so new memory is zero and a stale importer sees nobody's data.

Linux would free the pages when their last holder let go of the file, but that is too coarse. So
each holder of exported memory keeps a read lock on its extent, on an open file of its own. Such a
lock travels with the descriptor and goes with the process. The owner frees what nobody has locked.
"""

from __future__ import annotations

import fcntl
import os
import struct
from collections import deque
from collections.abc import Callable
from typing import ClassVar

from anyhip.backend.cpu.bindings import discard_file
from anyhip.backend.cpu.machine import HUGE_PAGE
from anyhip.base import memfd
from anyhip.base.errors import InvalidValueError
from anyhip.base.lock import Lock

_LARGEST_FILE = 1 << 62
_SEALS = memfd.SHRINK | memfd.SEAL  # No importer can cut a file short under us.
_FLOCK = struct.Struct("hhqqi4x")


class Extent:
    """A `Physical`."""

    __slots__ = ("exported", "file", "offset", "size")

    def __init__(self, file: OwnFile | AdoptedFile, offset: int, size: int) -> None:
        self.file, self.offset, self.size = file, offset, size
        self.exported = False

    def export(self) -> int:
        descriptor = _reopen(self.file.descriptor)
        try:
            _lock(descriptor, fcntl.F_OFD_SETLK, fcntl.F_RDLCK, self.offset, self.size)
        except OSError:
            os.close(descriptor)
            raise
        self.exported = True
        return descriptor


def _reopen(descriptor: int) -> int:
    return os.open(f"/proc/self/fd/{descriptor}", os.O_RDWR | os.O_CLOEXEC)


def _lock(descriptor: int, command: int, kind: int, offset: int, size: int) -> int:
    answer = fcntl.fcntl(descriptor, command, _FLOCK.pack(kind, os.SEEK_SET, offset, size, 0))
    return int(_FLOCK.unpack(answer)[0])


class OwnFile:
    """The memory that one device has made."""

    def __init__(self) -> None:
        self.descriptor = -1
        self._lock = Lock()
        self._end = 0
        self._lent: deque[Extent] = deque()  # Released here, but still held elsewhere.

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        if self.descriptor >= 0:
            close(self.descriptor)

    def room(self) -> int:
        return _LARGEST_FILE - self._end

    def create(self, size: int) -> Extent:
        with self._lock:
            self._collect()
            if self.descriptor < 0:
                self.descriptor = memfd.create("anyhip")
                memfd.seal(self.descriptor, _SEALS)
            os.ftruncate(self.descriptor, self._end + size)
            self._end += size
            return Extent(self, self._end - size, size)

    def release(self, extent: Extent) -> None:
        held = self._is_held(extent)
        if not held:
            discard_file(self.descriptor, extent.offset, extent.size)
        with self._lock:
            self._collect()
            if held:
                self._lent.append(extent)

    def _is_held(self, extent: Extent) -> bool:
        if not extent.exported:
            return False
        kind = _lock(self.descriptor, fcntl.F_OFD_GETLK, fcntl.F_WRLCK, extent.offset, extent.size)
        return kind != fcntl.F_UNLCK

    def _collect(self) -> None:
        """Free lent extents in turn, up to one that is still held. That keeps each call cheap."""
        while self._lent:
            extent = self._lent.popleft()
            if self._is_held(extent):
                self._lent.append(extent)
                return
            discard_file(self.descriptor, extent.offset, extent.size)


class AdoptedFile:
    """Another owner's file. One descriptor serves all the extents that were adopted from it."""

    _lock = Lock()
    _open: ClassVar[dict[tuple[int, int], AdoptedFile]] = {}

    def __init__(self, identity: tuple[int, int], descriptor: int) -> None:
        self.descriptor = _reopen(descriptor)
        self._identity = identity
        self._holds: dict[int, int] = {}  # Extents that include the huge page at each offset.

    @classmethod
    def adopt(cls, descriptor: int, offset: int, size: int) -> Extent:
        try:
            status = os.fstat(descriptor)
            ours = memfd.is_sealed(descriptor, _SEALS)
        except (OSError, ValueError, OverflowError):
            ours = False
        if not ours:
            raise InvalidValueError(f"descriptor {descriptor} is not exported CPU device memory")
        if (offset | size) % HUGE_PAGE or not 0 <= offset < offset + size <= status.st_size:
            raise InvalidValueError(f"the exported memory has no {size} bytes at offset {offset}")
        identity = status.st_dev, status.st_ino
        with cls._lock:
            file = cls._open[identity] = cls._open.get(identity) or cls(identity, descriptor)
            try:
                _lock(file.descriptor, fcntl.F_OFD_SETLK, fcntl.F_RDLCK, offset, size)
                for page in range(offset, offset + size, HUGE_PAGE):
                    file._holds[page] = file._holds.get(page, 0) + 1
            finally:
                file._close_if_unused()
        return Extent(file, offset, size)

    def release(self, extent: Extent) -> None:
        with self._lock:
            for page in range(extent.offset, extent.offset + extent.size, HUGE_PAGE):
                self._holds[page] -= 1
                if not self._holds[page]:
                    del self._holds[page]
                    _lock(self.descriptor, fcntl.F_OFD_SETLK, fcntl.F_UNLCK, page, HUGE_PAGE)
            self._close_if_unused()

    def _close_if_unused(self) -> None:
        if not self._holds:
            del self._open[self._identity]
            os.close(self.descriptor)
