"""The size of a batch of transforms, and where its elements lie."""

from __future__ import annotations

from typing import NamedTuple

from anyhip.libraries.element_types import Type
from anyhip.libraries.operands import Operand


class Side(NamedTuple):
    """The input or the output. With no `storage` it is dense, and the rest does not count."""

    element: Type
    storage: list[int] | None = None  # The size of the array of each member, outermost first.
    stride: int = 1
    distance: int = 0  # From member to member.


class Transform(NamedTuple):
    kind: str  # Such as "R2C".
    lengths: list[int]
    batch: int
    input: Side
    output: Side


def operands(transform: Transform, source: int, target: int) -> tuple[Operand, Operand]:
    """The input and the output at these addresses."""
    return (
        _operand("input", source, transform, transform.input, source == target),
        _operand("output", target, transform, transform.output, source == target),
    )


def _operand(name: str, address: int, transform: Transform, side: Side, in_place: bool) -> Operand:
    """A real transform's complex side has half of the last axis. In place, the real is padded."""
    *outer, last = transform.lengths
    is_real = transform.input.element != transform.output.element
    half = last // 2 + 1
    shape = [*outer, half if is_real and side.element.kind == "c" else last]
    padded = side.element.kind == "f" and in_place
    strides = [side.stride]
    for length in reversed(side.storage or [*outer, 2 * half if padded else shape[-1]]):
        strides.insert(0, strides[0] * length)
    if side.storage:
        strides[0] = side.distance
    writes = name == "output"
    return Operand(name, address, side.element, (transform.batch, *shape), tuple(strides), writes)
