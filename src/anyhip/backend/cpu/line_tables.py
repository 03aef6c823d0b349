"""Finds the source line of an address in loaded code, from the line tables of DWARF 4."""

from __future__ import annotations

import io
import struct
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache, partial

from anyhip.backend.cpu import loader
from anyhip.base import elf
from anyhip.compiler.library_files import is_library_file

_Row = tuple[int, str]  # Where the code of a line starts, and `file:line`. Nothing ends a run.
_HEADER = struct.Struct("<9xbBB")  # After its length: the line base and range, and the opcode base.
_EXTENDED, _COPY, _ADVANCE_ADDRESS, _ADVANCE_LINE, _SET_FILE, _JUMP_ADDRESS = 0, 1, 2, 3, 4, 8
_END_SEQUENCE, _SET_ADDRESS = 1, 2


def source_line(addresses: Iterable[int]) -> str:
    """`file:line` of the first address that has one, if possible in the program's own source."""
    table, lines = cache(_table), list[str]()
    for address in addresses:
        if loaded := loader.object_at(address):
            rows = table(loaded)
            after = bisect_right(rows, address - loaded.base, key=lambda row: row[0])
            lines += [line for _, line in rows[:after][-1:] if line]
    return min(lines, key=is_library_file, default="")


def _table(loaded: loader.LoadedObject) -> list[_Row]:
    file, rows = loaded.symbol_file(), list[_Row]()
    sections = dict(zip(elf.section_names(file), elf.sections(file), strict=True))
    units = io.BytesIO(sections[".debug_line"].contents(file) if ".debug_line" in sections else b"")
    while length := int.from_bytes(units.read(4), "little"):
        rows += _rows(io.BytesIO(units.read(length)))
    return sorted(rows, key=lambda row: (row[0], bool(row[1])))


def _rows(unit: io.BytesIO) -> Iterator[_Row]:
    line_base, line_range, opcode_base = _HEADER.unpack(unit.read(_HEADER.size))
    operand_counts, files = unit.read(opcode_base - 1), _files(unit)
    address, file, line = 0, 1, 1
    for (opcode,) in iter(partial(unit.read, 1), b""):
        if opcode >= opcode_base:
            address += (opcode - opcode_base) // line_range
            line += (opcode - opcode_base) % line_range + line_base
        elif opcode == _EXTENDED:
            kind, *operand = unit.read(_number(unit))
            if kind == _SET_ADDRESS:
                address = int.from_bytes(operand, "little")
            elif kind == _END_SEQUENCE:
                yield address, ""
                file = line = 1
        elif opcode == _JUMP_ADDRESS:
            address += (255 - opcode_base) // line_range
        elif operand_counts[opcode - 1]:
            number = _number(unit, signed=opcode == _ADVANCE_LINE)
            address += number * (opcode == _ADVANCE_ADDRESS)
            line += number * (opcode == _ADVANCE_LINE)
            file = number if opcode == _SET_FILE else file
        if line and (opcode == _COPY or opcode >= opcode_base):
            yield address, f"{files[file]}:{line}"


def _files(unit: io.BytesIO) -> list[str]:
    def text() -> str:
        return b"".join(iter(partial(unit.read, 1), b"\0")).decode(errors="replace")

    folders, files = ["", *(f"{folder}/" for folder in iter(text, ""))], [""]
    for name in iter(text, ""):
        folder, _time, _size = (_number(unit) for _ in range(3))
        files.append(folders[folder] + name)
    return files


def _number(unit: io.BytesIO, *, signed: bool = False) -> int:
    """LEB128."""
    value, bits, byte = 0, 0, 0x80
    while byte & 0x80:
        (byte,) = unit.read(1)
        value, bits = value | (byte & 0x7F) << bits, bits + 7
    return value - (1 << bits) if signed and byte & 0x40 else value
