"""Pinned scratch memory for copies that pass through the host."""

from __future__ import annotations

from functools import partial

from anyhip.base.lock import Lock
from anyhip.memory import host
from anyhip.runtime import finalizers, process
from anyhip.space import addresses, pages

SLAB = 4 << 20
_SPARE_SLABS = 4
_ALIGNMENT = 64

_lock = Lock()  # Guards `_current` and its `used`.
_spare: list[int] = []  # Pinning is slow, so slabs are used again.


class Slab:
    """Handed out piece by piece. Commands own it, so it is free when the last has finished."""

    def __init__(self, address: int) -> None:
        self.address = address
        self.used = 0

    def __del__(self) -> None:
        if len(_spare) < _SPARE_SLABS:
            _spare.append(self.address)
        else:  # Unpinning may wait for running kernels.
            finalizers.defer(partial(_release_when_idle, self.address))


_current: Slab | None = None


def take(size: int) -> tuple[int, Slab]:
    """The address of up to `SLAB` bytes, and the object that must outlive their use."""
    global _current
    with _lock:
        if _current is None or _current.used + size > SLAB:
            _current = None
            _current = Slab(_spare.pop() if _spare else host.map_pinned(SLAB))
        address = _current.address + _current.used
        _current.used += addresses.round_up(size, _ALIGNMENT)
        return address, _current


def _release_when_idle(address: int) -> None:
    process.device(0).when_idle(partial(_release, address))


def _release(address: int) -> None:
    host.unpin(address, SLAB)
    pages.unmap_pages(address, SLAB)
