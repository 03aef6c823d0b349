"""Shuffles between consecutive records in memory and one vector for each of their fields.

x86 shuffles are quickest within each 16 bytes of a register. So where records are made of such
chunks, whole chunks are moved first, and then squares of elements are transposed within them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from anyhip.compiler.ir import types
from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.model import Value
from anyhip.compiler.ir.types import DOUBLE, FLOAT

T = TypeVar("T")
_CHUNK_BYTES = 16


def padded(items: list[T], filler: T) -> list[T]:
    """As many as the next power of two. The run of all lanes' records is as long as that."""
    return items + [filler] * ((1 << (len(items) - 1).bit_length()) - len(items))


def to_fields(build: Builder, records: Value, count: int) -> list[Value]:
    """`count` is the number of fields in a record."""
    width, side = records.type.length >> (count - 1).bit_length(), _side(records, count)
    fields: list[Value] = []
    for first in range(0, count, side):
        rows = [
            build.shuffle(
                records, [(n - n % side + row) * count + first + n % side for n in range(width)]
            )
            for row in range(side)
        ]
        fields += _transpose(build, [apart(build, row) for row in rows] if side > 1 else rows)
    return fields


def to_records(build: Builder, fields: Sequence[Value]) -> Value:
    count, width, side = len(fields), fields[0].type.length, _side(fields[0], len(fields))
    rows = [
        row
        for first in range(0, count, side)
        for row in _transpose(build, fields[first : first + side])
    ]
    rows = [apart(build, row) for row in rows] if side > 1 else rows
    order = [
        (field - field % side + lane % side) * width + lane - lane % side + field % side
        for lane in range(width)
        for field in range(count)
    ]
    return build.shuffle(build.concatenate(padded(rows, rows[0])), padded(order, 0))


def apart(build: Builder, value: Value) -> Value:
    """The same value. LLVM would merge the shuffles on its two sides into slower, general ones."""
    reals = types.vector(value.type.length, FLOAT if value.type.element.size == 4 else DOUBLE)
    fenced = build.call("llvm.arithmetic.fence", reals, build.cast("bitcast", value, reals))
    return build.cast("bitcast", fenced, value.type)


def _side(elements: Value, count: int) -> int:
    """The elements in a chunk, or 1 if chunks are of no use."""
    side = _CHUNK_BYTES // elements.type.element.size
    return (
        side
        if side in (2, 4) and elements.type.element.kind != "pointer" and count % side == 0
        else 1
    )


def _transpose(build: Builder, rows: Sequence[Value]) -> list[Value]:
    """Transposes the square that the rows make in each chunk."""
    side, width = len(rows), rows[0].type.length

    def unpack(one: Value, other: Value, unit: int, high: int) -> Value:
        """Takes `unit` elements from each in turn, from the low or the high half of each chunk."""
        places = [n // unit % 2 * width + n // (2 * unit) * unit + n % unit for n in range(side)]
        starts = range(high * side // 2, width, side)
        return build.shuffle(one, [start + place for start in starts for place in places], other)

    if side == 1:
        return list(rows)
    pairs = [[unpack(rows[n], rows[n + 1], 1, high) for high in (0, 1)] for n in range(0, side, 2)]
    if side == 2:
        return pairs[0]
    return [
        unpack(one, other, 2, high) for one, other in zip(*pairs, strict=True) for high in (0, 1)
    ]
