"""Making copies and fills whose addresses are known to be in bounds."""

from __future__ import annotations

from collections.abc import Sequence

from anyhip.base.clock import Resource
from anyhip.base.commands import Copy, Fill, make_row
from anyhip.base.errors import InvalidValueError
from anyhip.runtime.observers import OBSERVERS
from anyhip.space import addresses, pages
from anyhip.space.allocation import Allocation

Pitches = tuple[int, int]  # The steps from row to row and from slice to slice.


def make_copy(
    target: int,
    source: int,
    width: int,
    height: int = 1,
    depth: int = 1,
    target_pitches: Pitches = (0, 0),
    source_pitches: Pitches = (0, 0),
    resources: Sequence[Resource] | None = None,
    owner: object = None,
) -> Copy:
    """A copy whose two sides are known to be in bounds (COPY-1, COPY-5)."""
    if width and height and depth:
        _check("target", target, width, height, depth, target_pitches)
        _check("source", source, width, height, depth, source_pitches)
    return Copy(
        target, source, width, height, depth, target_pitches, source_pitches, resources, owner
    )


def make_linear_copy(target: int, source: int, size: int) -> Copy:
    """`make_copy` of one row, in a fraction of its time."""
    if size:
        _check_range("target", target, size)
        _check_range("source", source, size)
    return make_row(target, source, size, None, None)


def make_byte_fill(target: int, value: int, size: int) -> Fill:
    """`make_fill` of one row of bytes, likewise."""
    if size and _check_range("target", target, size) is None:
        raise _unfillable(target)
    fill = Fill.__new__(Fill)
    fill.target, fill.value, fill.element = target, value, 1
    fill.width, fill.height, fill.depth = size, 1, 1
    return fill


def make_fill(
    target: int,
    value: int,
    element: int,
    width: int,
    height: int = 1,
    depth: int = 1,
    pitches: Pitches = (0, 0),
    resources: Sequence[Resource] | None = None,
) -> Fill:
    """A fill that is known to lie within one allocation. `width` is in bytes."""
    if not (width and height and depth):
        width = 0
    elif _check("target", target, width, height, depth, pitches) is None:
        raise _unfillable(target)
    elif (target | width | pitches[0] * (height > 1) | pitches[1] * (depth > 1)) % element:
        raise InvalidValueError(f"a fill of {element}-byte elements must be aligned to them")
    value &= (1 << 8 * element) - 1
    return Fill(target, value, element, width, height, depth, pitches, resources)


def _unfillable(target: int) -> InvalidValueError:
    return InvalidValueError(f"{target:#x} is pageable memory, which a device cannot fill")


def _check(
    side: str, address: int, width: int, height: int, depth: int, pitches: Pitches
) -> Allocation | None:
    """The allocation under one side of a command, or None for pageable memory."""
    row, layer = pitches
    size = width + (height - 1) * row
    if (height > 1 and row < width) or (depth > 1 and layer < size):
        raise InvalidValueError(f"the {side}'s pitch is less than the bytes that it steps over")
    size += (depth - 1) * layer
    if (address | size) >> 64:
        raise _not_memory(side, address, size)
    return _check_range(side, address, size)


def _check_range(side: str, address: int, size: int) -> Allocation | None:
    around = addresses.range_around(address)
    if around is None:
        if pages.is_mapped(address, size):
            return None
        raise _not_memory(side, address, size)
    allocation = around.at(address)
    if allocation is None:
        for observer in OBSERVERS:
            observer.refused(address, size)
        raise InvalidValueError(f"the {side} {address:#x} was freed, or never allocated")
    if size > allocation.extent(address):
        raise InvalidValueError(f"the {side}'s {size} bytes at {address:#x} overrun {allocation!r}")
    return allocation


def _not_memory(side: str, address: int, size: int) -> InvalidValueError:
    return InvalidValueError(f"the {side}'s {size} bytes at {address:#x} are not memory")


def is_empty(command: Copy | Fill) -> bool:
    if isinstance(command, Copy):  # Compiled, each branch reads its own layout.
        copy = command
        return not (copy.width and copy.height and copy.depth)
    fill = command
    return not (fill.width and fill.height and fill.depth)
