"""Pinned scratch memory for copies that pass through the host."""

from __future__ import annotations

from anyhip.base.lock import Lock
from anyhip.memory import host
from anyhip.runtime import process
from anyhip.space import addresses, pages

SLAB = 4 << 20
_SPARE_SLABS = 4
_ALIGNMENT = 64

_lock = Lock()  # Guards `_current`, its `used`, and taking from `_spare`.
_spare: list[int] = []  # Pinning is slow, so slabs are used again.


class Slab:
    """Handed out piece by piece. Commands own it, so it is free when the last has finished."""

    def __init__(self, address: int) -> None:
        self.address = address
        self.used = 0
        self._give_back = _spare.append  # The module may be gone by the time it is called.

    def __del__(self) -> None:
        self._give_back(self.address)


_current: Slab | None = None


def take(size: int) -> tuple[int, Slab]:
    """The address of up to `SLAB` bytes, and the object that must outlive their use."""
    global _current
    with _lock:
        if _current is None or _current.used + size > SLAB:
            _current = None
            _current = _new_slab()
        address = _current.address + _current.used
        _current.used += addresses.round_up(size, _ALIGNMENT)
        return address, _current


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
        pages.unmap_pages(address, SLAB)
