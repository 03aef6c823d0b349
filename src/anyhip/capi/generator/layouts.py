"""Where C puts the fields of the table's structs."""

from typing import NamedTuple

from .table import Callback, Enum, Field, Record, Table, Typedef

# The codes of the struct module.
SCALARS = {
    "char": "b",
    "unsigned char": "B",
    "unsigned short": "H",
    "int": "i",
    "unsigned": "I",
    "uint32_t": "I",
    "long long": "q",
    "unsigned long long": "Q",
    "uint64_t": "Q",
    "size_t": "Q",
    "float": "f",
}
SIZES = {"b": 1, "B": 1, "H": 2, "i": 4, "I": 4, "f": 4, "q": 8, "Q": 8}
DIM3 = Record("dim3", "struct", [Field(name, "unsigned") for name in "xyz"])


class Layout(NamedTuple):
    size: int
    alignment: int
    places: list[tuple[Field, int, int]]  # each field with its offset and its first bit


def resolve(table: Table, type_: str | Record) -> str | Record:
    """The record that a type names, or its scalar code."""
    if isinstance(type_, Record):
        return type_
    if type_.endswith(("*", "* const")):
        return "Q"
    name = type_.removeprefix("const ")
    if name in SCALARS:
        return SCALARS[name]
    entry = DIM3 if name == DIM3.name else table.types[name]
    if isinstance(entry, Typedef):
        return resolve(table, entry.type)
    return "i" if isinstance(entry, Enum) else "Q" if isinstance(entry, Callback) else entry


def layout(table: Table, record: Record) -> Layout:
    end, alignment, bit, places = 0, record.alignment or 1, 0, []
    for field in record.fields:
        kind = resolve(table, field.type)
        size, align = (SIZES[kind],) * 2 if isinstance(kind, str) else layout(table, kind)[:2]
        if field.bits and 0 < bit <= 8 * size - field.bits:
            offset = end - size
        else:
            offset, bit = 0 if record.keyword == "union" else end + -end % align, 0
        places.append((field, offset, bit))
        bit += field.bits
        end, alignment = max(end, offset + size * (field.count or 1)), max(alignment, align)
    return Layout(end + -end % alignment, alignment, places)
