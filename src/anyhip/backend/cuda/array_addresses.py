"""The driver's arrays have no addresses, but copies need some.

So each array gets a range that no process can map, in which its rows seem to follow each other.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from anyhip.backend.textures import ArrayShape
from anyhip.base.commands import Copy
from anyhip.base.errors import InvalidValueError

FIRST = 1 << 62  # bindings.pyx tests this bit.
_OFFSET_BITS, _NUMBERS = 40, 1 << 22


class NativeArray(NamedTuple):
    handle: int
    shape: ArrayShape


_numbers = count()
_arrays: dict[int, NativeArray] = {}


def add(array: NativeArray) -> int:
    """The array's first address. Addresses come round again only after millions of arrays."""
    while True:
        address = FIRST | next(_numbers) % _NUMBERS << _OFFSET_BITS
        if _arrays.setdefault(address, array) is array:
            return address


def remove(address: int) -> NativeArray:
    return _arrays.pop(address)


def find(address: int) -> tuple[NativeArray, int]:
    """The array that has an address, and the offset in it."""
    offset = address % (1 << _OFFSET_BITS)
    if (array := _arrays.get(address - offset)) is None:
        raise InvalidValueError("the copy's array has been freed")
    return array, offset


def position(address: int) -> tuple[int, int, int, int]:
    """The driver's handle, and the byte, the row and the slice."""
    (handle, shape), offset = find(address)
    row, x = divmod(offset, shape.pitch)
    z, y = divmod(row, shape.rows)
    return handle, x, y, z


def boxes(copy: Copy) -> Iterator[Copy]:
    """A copy with an array on either side, in pieces that are boxes of the arrays."""
    if (copy.height > 1 or copy.depth > 1) and copy.width and copy.height and copy.depth:
        yield copy
        return
    done = 0
    while done < copy.width * copy.height * copy.depth:  # It may run on from row to row.
        target, source, width = copy.target + done, copy.source + done, copy.width - done
        rows, pitches = copy.width, set()
        for address in filter(FIRST.__le__, (target, source)):
            shape = find(address)[0].shape
            _, x, y, _ = position(address)
            width, rows = min(width, shape.pitch - x), min(rows, shape.rows - y)
            pitches.add(shape.pitch)
        rows = min(rows, (copy.width - done) // width) if pitches == {width} else 1
        yield Copy(target, source, width, rows, 1, (width, 0), (width, 0))
        done += width * rows
