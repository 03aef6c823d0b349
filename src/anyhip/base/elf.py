"""The headers of 64-bit ELF files. Data that is cut short raises `struct.error`."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import NamedTuple

MAGIC = b"\x7fELF"
# Kinds of section.
SYMBOLS, STRINGS, RELOCATIONS, ZEROS, DYNAMIC_SYMBOLS, CONSTRUCTORS = 2, 3, 4, 8, 11, 14
WRITABLE, ALLOCATED = 1, 2  # Their flags.
WEAK = 2  # A symbol's binding. That of a local one is 0.
FUNCTION = 2  # A kind of symbol.
RELOCATION = struct.Struct("<QIIq")  # Its offset, kind, symbol and addend.

# Where the tables of segments and of sections are, then each one's entry size and count.
_HEADER = struct.Struct("<32xQQ6xHHHH")
_SECTION = struct.Struct("<4xIQ8xQQIIQ8x")
_SYMBOL = struct.Struct("<IBxHQQ")


class Section(NamedTuple):
    kind: int
    flags: int
    offset: int
    size: int
    link: int  # The section with its names or its symbols.
    target: int  # The section that it relocates.
    alignment: int

    def contents(self, data: bytes) -> bytes:
        return data[self.offset : self.offset + self.size]


class Symbol(NamedTuple):
    name: str
    binding: int
    kind: int
    section: int  # 0 if it is undefined.
    value: int
    size: int

    @property
    def is_exported_function(self) -> bool:
        return bool(self.binding and self.section) and self.kind == FUNCTION


def sections(data: bytes) -> list[Section]:
    _, table, _, _, _, count = _HEADER.unpack_from(data)

    def read(index: int) -> Section:
        return Section(*_SECTION.unpack_from(data, min(table + index * _SECTION.size, len(data))))

    if table and not count:  # There are too many for the header.
        count = read(0).size
    return [read(index) for index in range(count)]


def section_names(data: bytes) -> list[str]:
    table, (names,) = _HEADER.unpack_from(data)[1], struct.unpack_from("<H", data, _HEADER.size)
    found = sections(data)
    starts = (struct.unpack_from("<I", data, table + n * _SECTION.size) for n in range(len(found)))
    return [_text(data, found[names].offset + start) for (start,) in starts]


def with_addresses(data: bytes, addresses: Mapping[int, int]) -> bytes:
    """The file, with these addresses in the headers of its sections, by their numbers."""
    copy, table = bytearray(data), _HEADER.unpack_from(data)[1]
    for index, address in addresses.items():
        struct.pack_into("<Q", copy, table + index * _SECTION.size + 16, address)
    return bytes(copy)


def symbols(data: bytes, table: Section) -> list[Symbol]:
    names = sections(data)[table.link].offset
    return [
        Symbol(_text(data, names + start), info >> 4, info & 15, *rest)
        for start, info, *rest in _SYMBOL.iter_unpack(table.contents(data))
    ]


def _text(data: bytes, start: int) -> str:
    return data[start : data.index(0, start)].decode(errors="replace")


def end_of_tables(header: bytes) -> int:
    segments, sections, *sizes = _HEADER.unpack_from(header)
    return int(max(segments + sizes[0] * sizes[1], sections + sizes[2] * sizes[3]))
