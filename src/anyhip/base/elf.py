"""The headers of 64-bit ELF files. Data that is cut short raises `struct.error`."""

from __future__ import annotations

import struct
from typing import NamedTuple

MAGIC = b"\x7fELF"
SYMBOLS, RELOCATIONS, ZEROS, CONSTRUCTORS = 2, 4, 8, 14  # Kinds of section.
WRITABLE, ALLOCATED = 1, 2  # Their flags.

# Where the tables of segments and of sections are, then each one's entry size and count.
_HEADER = struct.Struct("<32xQQ6xHHHH")
_SECTION = struct.Struct("<4xIQ8xQQIIQ8x")


class Section(NamedTuple):
    kind: int
    flags: int
    offset: int
    size: int
    link: int  # The section with its names or its symbols.
    target: int  # The section that it relocates.
    alignment: int


def sections(data: bytes) -> list[Section]:
    _, table, _, _, _, count = _HEADER.unpack_from(data)

    def read(index: int) -> Section:
        return Section(*_SECTION.unpack_from(data, min(table + index * _SECTION.size, len(data))))

    if table and not count:  # There are too many for the header.
        count = read(0).size
    return [read(index) for index in range(count)]


def end_of_tables(header: bytes) -> int:
    segments, sections, *sizes = _HEADER.unpack_from(header)
    return int(max(segments + sizes[0] * sizes[1], sections + sizes[2] * sizes[3]))
