"""Cuts copies and fills into the boxes that the driver takes in one call.

The driver wants each row pitch to be at least the width and under 2 GiB, and a slice pitch that is
a whole number of rows. Its fills have two dimensions at most, and aligned elements.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from anyhip.backend.cuda import array_addresses
from anyhip.base.commands import Copy, Fill

MAX_PITCH = 2**31 - 1


class _Axis(NamedTuple):
    length: int
    target: int  # The pitch on each side. A fill has the same on both.
    source: int


_FLAT = _Axis(1, 0, 0)


def split(command: Copy | Fill) -> Sequence[Copy | Fill]:
    """Commands with the same effect, none of them empty. Only one with rows has slices."""
    if isinstance(command, Copy) and (command.target | command.source) & array_addresses.FIRST:
        return list(array_addresses.boxes(command))
    if command.height == 1 == command.depth and command.width and _is_aligned(command):
        return (command,)
    if not (command.width and command.height and command.depth):
        return ()
    return list(_split_copy(command) if isinstance(command, Copy) else _split_fill(command))


def _is_aligned(command: Copy | Fill) -> bool:
    return isinstance(command, Copy) or not command.target % command.element


def _split_copy(copy: Copy) -> Iterator[Copy]:
    width, axes = _merge(
        copy.width,
        _Axis(copy.height, copy.target_row, copy.source_row),
        _Axis(copy.depth, copy.target_slice, copy.source_slice),
    )
    rows = axes.pop(0) if axes and _are_rows(axes[0], width) else _FLAT
    slices = axes.pop(0) if axes and rows is not _FLAT and _are_slices(axes[0], rows) else _FLAT
    pitches = (rows.target, slices.target), (rows.source, slices.source)
    for target, source in _corners(axes, copy.target, copy.source):
        yield Copy(target, source, width, rows.length, slices.length, *pitches)


def _split_fill(fill: Fill) -> Iterator[Fill]:
    width, axes = _merge(
        fill.width,
        _Axis(fill.height, fill.target_row, fill.target_row),
        _Axis(fill.depth, fill.target_slice, fill.target_slice),
    )
    size = fill.element
    stays_aligned = axes and not (fill.target % size or any(axis.target % size for axis in axes))
    rows = axes.pop(0) if stays_aligned and _are_rows(axes[0], width) else _FLAT
    for target, _ in _corners(axes, fill.target, 0):
        if target % size == 0:
            yield Fill(target, fill.value, size, width, rows.length, 1, (rows.target, 0))
            continue
        for byte in range(size):  # Each byte of the element becomes a column.
            value = fill.value >> 8 * byte & 0xFF
            yield Fill(target + byte, value, 1, 1, width // size, 1, (size, 0))


def _merge(width: int, *given: _Axis) -> tuple[int, list[_Axis]]:
    """Drop the axes of length 1, and join those that continue one another."""
    axes = [_Axis(width, 1, 1)]
    for axis in given:
        length, target, source = axes[-1]
        if (axis.target, axis.source) == (length * target, length * source):
            axes[-1] = _Axis(length * axis.length, target, source)
        elif axis.length > 1:
            axes.append(axis)
    return axes[0].length, axes[1:]


def _are_rows(axis: _Axis, width: int) -> bool:
    return all(width <= pitch <= MAX_PITCH for pitch in axis[1:])


def _are_slices(axis: _Axis, rows: _Axis) -> bool:
    return all(
        pitch % row == 0 and rows.length <= pitch // row <= MAX_PITCH
        for pitch, row in zip(axis[1:], rows[1:], strict=True)
    )


def _corners(axes: list[_Axis], target: int, source: int) -> Iterator[tuple[int, int]]:
    for indices in product(*(range(axis.length) for axis in axes)):
        steps = list(zip(indices, axes, strict=True))
        yield (
            target + sum(index * axis.target for index, axis in steps),
            source + sum(index * axis.source for index, axis in steps),
        )
