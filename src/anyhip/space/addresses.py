"""The one address space that the host and all devices share (VM-1, VM-3)."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from anyhip.backend.seam import Backend
from anyhip.base.errors import OutOfMemoryError
from anyhip.base.lock import Lock
from anyhip.space.allocation import Allocation

GRANULARITY = 2 << 20  # Of physical memory and of reservations.
_USER_SPACE = 1 << 47

_lock = Lock()  # Guards the two lists, which are parallel and sorted. No lock is taken under it.
_starts: list[int] = []
_ranges: list[Allocation] = []
_reservations: dict[int, tuple[Backend, int]] = {}


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def reserve(backends: Sequence[Backend], size: int, alignment: int = GRANULARITY) -> int:
    """Take unused addresses at which the memory of any of these back ends can be mapped."""
    if size + alignment > _USER_SPACE:
        raise OutOfMemoryError(f"a process does not have {size} bytes of addresses")
    backend = max(backends, key=lambda each: each.properties.driver_reserves)
    address = backend.reserve(size, alignment)
    _reservations[address] = backend, size
    return address


def unreserve(address: int) -> None:
    """Give back a whole reservation, in which nothing is mapped."""
    backend, size = _reservations.pop(address)
    backend.unreserve(address, size)


def add(allocation: Allocation) -> None:
    """Let `find` know a range, which overlaps no other."""
    with _lock:
        index = bisect_right(_starts, allocation.address)
        _starts.insert(index, allocation.address)
        _ranges.insert(index, allocation)


def remove(allocation: Allocation) -> bool:
    """Forget a range. Of several threads that try, one gets True."""
    with _lock:
        address = allocation.address
        for index in range(bisect_left(_starts, address), bisect_right(_starts, address)):
            if _ranges[index] is allocation:
                del _starts[index], _ranges[index]
                return True
        return False


def find(address: int) -> Allocation | None:
    """The live allocation that holds an address. None means pageable memory, or no memory."""
    found = covering(address)
    return None if found is None else found.at(address)


def covering(address: int) -> Allocation | None:
    """The range that was added around an address, whether or not that part of it is live."""
    with _lock:
        index = bisect_right(_starts, address)
        found = _ranges[index - 1] if index else None
    return found if found is not None and address < found.address + found.size else None


def overlapping(address: int, size: int) -> list[Allocation]:
    """The added ranges that share a byte with this one, in address order."""
    with _lock:
        first = max(bisect_right(_starts, address) - 1, 0)
        near = _ranges[first : bisect_left(_starts, address + size)]
    return [each for each in near if each.address + each.size > address]


def ranges() -> list[Allocation]:
    """Every added range, in address order."""
    return overlapping(0, 1 << 64)
