"""What a synchronous copy or memset is ordered after, and when the call may return (COPY-6)."""

from __future__ import annotations

from anyhip.base.commands import Copy, Fill
from anyhip.memory.copies.routing import owner_of
from anyhip.runtime import capturing
from anyhip.runtime.capturing import OPEN
from anyhip.runtime.device import Device
from anyhip.runtime.hostcalls import guard_wait
from anyhip.runtime.stream import Stream
from anyhip.space import addresses
from anyhip.space.allocation import Allocation

Sides = list[Allocation | None]  # The target, then a copy's source. None is pageable memory.


def sides_of(command: Copy | Fill) -> Sides:
    if isinstance(command, Copy):
        copy = command
        return [addresses.allocation_around(copy.target), addresses.allocation_around(copy.source)]
    return [addresses.allocation_around(command.target)]


def may_return_early(sides: Sides, device: Device | None) -> bool:
    """Whether a GPU's runtime could return before the work has finished.

    It can if all the memory is of this device or, given None, of any device. A pageable source
    counts too, since the call reads it before it returns.
    """
    for side in sides:
        if side is not None:
            owner = owner_of(side)
            if side.synchronous or owner is None or (owner is not device and device is not None):
                return False
    return sides[0] is not None


def begin_synchronous(stream: Stream, sides: Sides) -> None:
    """Order the stream after the null streams of the other devices whose memory is touched."""
    guard_wait()
    if OPEN:
        capturing.guard_synchronous(stream.device, "a synchronous copy or memset")
    for other in other_null_streams(stream, sides):
        other.join_implicit()
        stream.follow(other.point(False))


def other_null_streams(stream: Stream, sides: Sides) -> list[Stream]:
    others = []
    for side in sides:
        owner = owner_of(side)
        if owner is not None and owner is not stream.device:
            others.append(owner.null_stream)
    return others
