"""Pinned scratch memory for copies that pass through the host."""

from __future__ import annotations

from anyhip.base.lock import Lock
from anyhip.memory import host
from anyhip.runtime import process

SLAB = 4 << 20
_SLAB = SLAB  # Compiled, it is a C number.
_SPARE_SLABS = 4
_ALIGNMENT = 64

_lock = Lock()  # Guards `_current`, its `used`, and taking from `_spare`.
_spare: list[int] = []  # Pinning is slow, so slabs are used again.


class Slab:
    """Handed out piece by piece. It is free when the last piece is."""

    def __init__(self, address: int) -> None:
        self.address = address
        self.used = 0
        self.pieces = 0
        self._give_back = _spare.append  # The module may be gone by the time it is called.

    def __del__(self) -> None:
        self._give_back(self.address)


class Scratch:
    """A piece of a slab. Commands own it, so it ends when the last of them has finished."""

    address: int
    _slab: Slab

    def __del__(self) -> None:
        self._slab.pieces -= 1


_current: Slab | None = None


def take(size: int) -> Scratch:
    """Up to `SLAB` bytes. The piece must outlive their use."""
    global _current
    _lock.acquire()
    try:
        if _current is not None and not _current.pieces:
            _current.used = 0  # Its start is still in the processor's cache.
        if _current is None or _current.used + size > _SLAB:
            _current = None
            _current = _new_slab()
        piece = Scratch.__new__(Scratch)
        piece.address, piece._slab = _current.address + _current.used, _current
        _current.pieces += 1
        _current.used += size + -size % _ALIGNMENT
        return piece
    finally:
        _lock.release()


def _new_slab() -> Slab:
    if _spare:
        return Slab(_spare.pop())
    process.device(0).when_idle(_release_surplus)  # Unpinning may wait for running kernels.
    return Slab(host.map_pinned(SLAB))


def _release_surplus() -> None:
    with _lock:
        surplus = [_spare.pop() for _ in range(len(_spare) - _SPARE_SLABS)]
    for address in surplus:
        host.unpin(address, SLAB)
        host.unmap(address, SLAB)
