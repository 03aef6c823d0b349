"""Types and their layout, which nvptx64 and x86-64 share."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple


class Type(NamedTuple):
    text: str
    kind: Literal["int", "float", "pointer", "vector", "array", "struct", "none"]
    size: int = 0  # In bytes, padding included.
    alignment: int = 1
    bits: int = 0  # Of a scalar.
    length: int = 0  # Of a vector or an array.
    members: tuple[Type, ...] = ()  # A struct's fields, or the one element type.
    offsets: tuple[int, ...] = ()  # Of a struct's fields.
    packed: bool = False

    def __str__(self) -> str:
        return self.text

    @property
    def is_scalar(self) -> bool:
        return self.bits > 0

    @property
    def element(self) -> Type:
        """What a vector or an array holds. A scalar is its own element."""
        return self.members[0] if self.kind in ("vector", "array") else self

    def member(self, index: int) -> Type:
        return self.members[index if self.kind == "struct" else 0]


def align_up(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment


def _bytes_for(bits: int) -> int:
    return 1 << ((bits + 7) // 8 - 1).bit_length()


@cache
def integer(bits: int) -> Type:
    alignment = min(_bytes_for(bits), 16)
    return Type(f"i{bits}", "int", align_up((bits + 7) // 8, alignment), alignment, bits)


@cache
def pointer(space: int = 0) -> Type:
    return Type(f"ptr addrspace({space})" if space else "ptr", "pointer", 8, 8, 64)


def vector(length: int, element: Type) -> Type:
    size = _bytes_for(length * element.bits)
    return Type(f"<{length} x {element}>", "vector", size, size, 0, length, (element,))


def array(length: int, element: Type) -> Type:
    size = length * element.size
    return Type(f"[{length} x {element}]", "array", size, element.alignment, 0, length, (element,))


def struct(fields: Sequence[Type], packed: bool = False) -> Type:
    offsets, size, alignment = [], 0, 1
    for field in fields:
        if not packed:
            size, alignment = align_up(size, field.alignment), max(alignment, field.alignment)
        offsets.append(size)
        size += field.size
    text = "{ " + ", ".join(field.text for field in fields) + " }"
    text, size = f"<{text}>" if packed else text, align_up(size, alignment)
    return Type(text, "struct", size, alignment, 0, 0, tuple(fields), tuple(offsets), packed)


I1, I8, I32, I64 = map(integer, (1, 8, 32, 64))
PTR = pointer()
HALF, BFLOAT, FLOAT, DOUBLE, QUAD = (
    Type(name, "float", bits // 8, bits // 8, bits)
    for name, bits in [("half", 16), ("bfloat", 16), ("float", 32), ("double", 64), ("fp128", 128)]
)
VOID, LABEL, METADATA = (Type(name, "none") for name in ("void", "label", "metadata"))
KEYWORDS = {t.text: t for t in (HALF, BFLOAT, FLOAT, DOUBLE, QUAD, VOID, LABEL, METADATA)}
