# cython: boundscheck=False, wraparound=False
"""The one address space that the host and all devices share (VM-1, VM-3)."""

from __future__ import annotations

import resource
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import cython  # type: ignore[import-untyped]

from anyhip.backend.seam import Backend
from anyhip.base.errors import OutOfMemoryError
from anyhip.base.lock import Lock
from anyhip.space.allocation import Allocation

GRANULARITY = 2 << 20  # Of physical memory and of reservations.
_USER_SPACE, _END = 1 << 47, 1 << 64
_SPARE_SHARE = 64  # Under `ulimit -v`, one reservation takes this fraction of it ahead of need.
_GROUP = 1024  # A group splits at this length, so that inserting and removing take bounded time.

# The ranges in address order, in groups. Each group has a parallel list of its ranges' addresses,
# and holds those from its entry of `_bounds` up to the next. No lock is taken under `_lock`.
_lock = Lock()
_bounds = [0]
_groups: list[tuple[list[int], list[Allocation]]] = [([], [])]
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


def limit() -> int | None:
    """The bytes of addresses that `ulimit -v` allows the process, if it is set."""
    allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if allowed == resource.RLIM_INFINITY else allowed


def reserve_ahead(
    backends: Sequence[Backend], needed: int, wanted: int, unit: int = GRANULARITY
) -> tuple[int, int]:
    """Reserve `wanted` bytes, or as few as `needed` if addresses are scarce.

    Returns the address and the size, which are multiples of the unit.
    """
    allowed = limit()
    if allowed is not None:
        wanted = min(wanted, allowed // _SPARE_SHARE)
    needed, wanted = round_up(needed, unit), round_up(wanted, unit)
    if wanted > needed:
        with suppress(OutOfMemoryError):
            return reserve(backends, wanted, unit), wanted
    return reserve(backends, needed, unit), needed


def unreserve(address: int) -> None:
    """Give back a whole reservation, in which nothing is mapped."""
    backend, size = _reservations.pop(address)
    backend.unreserve(address, size)


def add(allocation: Allocation) -> None:
    """Let `find` know a range, which overlaps no other."""
    with _lock:
        number = bisect_right(_bounds, allocation.address) - 1
        starts, members = _groups[number]
        index = bisect_right(starts, allocation.address)
        starts.insert(index, allocation.address)
        members.insert(index, allocation)
        if len(starts) >= _GROUP:
            half = bisect_left(starts, starts[_GROUP // 2])
            _bounds.insert(number + 1, starts[half])
            _groups.insert(number + 1, (starts[half:], members[half:]))
            del starts[half:], members[half:]


def remove(allocation: Allocation) -> bool:
    """Forget a range. Of several threads that try, one gets True."""
    with _lock:
        address = allocation.address
        number = bisect_right(_bounds, address) - 1
        starts, members = _groups[number]
        for index in range(bisect_left(starts, address), bisect_right(starts, address)):
            if members[index] is allocation:
                del starts[index], members[index]
                if number and not starts:
                    del _bounds[number], _groups[number]
                return True
        return False


def find(address: int) -> Allocation | None:
    """The live allocation that holds an address. None means pageable memory, or no memory."""
    return allocation_around(address) if 0 <= address < _END else None


def covering(address: int) -> Allocation | None:
    """The range that was added around an address, whether or not that part of it is live."""
    return range_around(address) if 0 <= address < _END else None


# The same two for compiled code, whose addresses are machine words.


def allocation_around(address: int) -> Allocation | None:
    found = range_around(address)
    return None if found is None else found.at(address)


def range_around(address: int) -> Allocation | None:
    _lock.acquire()
    try:
        number = bisect_right(_bounds, address) - 1 if len(_bounds) > 1 else 0
        members = _groups[number][1]
        index = count_up_to(members, address)
        if not index:
            members = _groups[number - 1][1] if number else []
            index = len(members)
        found = cython.cast(Allocation, members[index - 1]) if index else None
    finally:
        _lock.release()
    return found if found is not None and address - found.address < found.size else None


def count_up_to(ranges: list[Any], address: int) -> int:
    """How many of the ranges, which are in order, start no later than the address."""
    low, high = 0, len(ranges)
    while low < high:
        middle = (low + high) >> 1
        each = cython.cast(Allocation, ranges[middle])
        if each.address <= address:
            low = middle + 1
        else:
            high = middle
    return low


def overlapping(address: int, size: int) -> list[Allocation]:
    """The added ranges that share a byte with this one, in address order."""
    near = []
    with _lock:
        first = max(bisect_right(_bounds, address) - 2, 0)
        for starts, members in _groups[first : bisect_left(_bounds, address + size)]:
            index = max(bisect_right(starts, address) - 1, 0)
            near += members[index : bisect_left(starts, address + size)]
    return [each for each in near if each.address + each.size > address]


def ranges() -> list[Allocation]:
    """Every added range, in address order."""
    return overlapping(0, _END)
