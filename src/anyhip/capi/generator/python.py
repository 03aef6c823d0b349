"""The Python side of the table: constants, struct layouts and the signatures of calls."""

import keyword
import re
from collections.abc import Iterator
from typing import NamedTuple

from .headers import NOTICE
from .table import Call, Callback, Enum, Field, Parameter, Record, Table, Typedef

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
DIM3 = Record("dim3", "", [], "struct", [Field(name, "unsigned") for name in "xyz"])


class Layout(NamedTuple):
    size: int
    alignment: int
    places: list[tuple[Field, int, int]]  # each field with its offset and its first bit


def resolve(table: Table, type_: str | Record) -> str | Record:
    """The record that a type names, or its scalar code."""
    if isinstance(type_, Record):
        return type_
    if type_.endswith("*"):
        return "Q"
    name = type_.removeprefix("const ")
    if name in SCALARS:
        return SCALARS[name]
    entry = DIM3 if name == DIM3.name else table.types[name]
    if isinstance(entry, Typedef):
        return resolve(table, entry.type)
    return "i" if isinstance(entry, Enum) else "Q" if isinstance(entry, Callback) else entry


def layout(table: Table, record: Record) -> Layout:
    end, alignment, bit, places = 0, 1, 0, []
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


def _descriptors(table: Table, record: Record, base: int = 0) -> Iterator[str]:
    for field, offset, bit in layout(table, record).places:
        kind, at = resolve(table, field.type), base + offset
        if isinstance(kind, Record) and not field.name:
            yield from _descriptors(table, kind, at)
            continue
        if kind is DIM3:
            hint, made = "tuple[int, int, int]", f"Numbers({at}, 'I', 3)"
        elif isinstance(kind, Record):
            hint, made = kind.name, f"Nested({at}, {kind.name})"
        elif field.bits:
            hint, made = "int", f"Bit({at}, {bit})"
        elif field.count and kind in "bB":
            hint, made = "bytes", f"Bytes({at}, {field.count})"
        else:
            hint, made = "float" if kind == "f" else "int", f"Number({at}, {kind!r})"
            if field.count:
                hint, made = f"tuple[{hint}, ...]", f"Numbers({at}, {kind!r}, {field.count})"
        yield f'    {field.name}{"_" * keyword.iskeyword(field.name)}: "Field[{hint}]" = {made}'


def _classes(table: Table, record: Record) -> Iterator[str]:
    for field in record.fields:
        if isinstance(field.type, Record) and field.name:
            yield from _classes(table, field.type)
    yield f"class {record.name}(Struct):\n    __slots__ = ()"
    yield f"    SIZE = {layout(table, record).size}"
    yield from _descriptors(table, record)


def _numbers(table: Table) -> dict[str, int]:
    enums = (entry for entry in table.types.values() if isinstance(entry, Enum))
    constants = [*table.constants, *(member for enum in enums for member in enum.members)]
    return {c.name: int(re.sub(r"\(.*\)", "", c.value), 0) for c in constants}


def abi(table: Table) -> str:
    lines = [
        f'"""HIP\'s constants and structs. {NOTICE}"""',
        "from anyhip.capi.bridge.structs import Bit, Bytes, Field, Nested, Number, Numbers, Struct",
        *(f"{name} = {value}" for name, value in _numbers(table).items()),
    ]
    for entry in table.ordered_types():
        if isinstance(entry, Record):
            lines += _classes(table, entry)
    return "\n".join([*lines, ""])


def _kind(table: Table, type_: str, out: bool) -> tuple[str, str]:
    """How a value crosses: a scalar code, or a kind with its registry or struct."""
    entry = table.types.get(type_)
    if isinstance(entry, Typedef) and entry.registry:
        return "h" if resolve(table, type_) == "Q" else "d", entry.registry
    if type_ == "const char*":
        return "s", ""
    if not out and type_.endswith("*") and not type_.endswith(("**", "void*")):
        target = resolve(table, type_[:-1])
        return ("r", target.name) if isinstance(target, Record) else ("Q", "")
    kind = resolve(table, type_)
    return ("3", "") if kind is DIM3 else (kind, "") if isinstance(kind, str) else ("r", kind.name)


def _parameter(
    table: Table, call: Call, p: Parameter, numbers: dict[str, int]
) -> tuple[object, ...]:
    out = "out" in p.marks
    kind, target = _kind(table, p.type[:-1] if out else p.type, out)
    if "raw" in p.marks:
        kind, target = "i" if kind == "d" else "Q", ""
    error = "HIPRTC_ERROR_INVALID_INPUT" if call.family == "rtc" else "hipErrorInvalidValue"
    entry = table.types.get(p.type)
    if isinstance(entry, Typedef):
        error = entry.error or error
    marks = p.marks & {"out", "zeroed", "optional", "implicit"}
    if call.per_thread and p.type == "hipStream_t":
        marks.add("per_thread")
    errors = numbers[p.null_error or error], numbers[p.error or error]
    return p.name, kind, target, " ".join(sorted(marks)), *errors


def signatures(table: Table) -> str:
    numbers = _numbers(table)
    lines = [
        f'"""Each entry point, as the bridge reads it. {NOTICE}"""',
        "# Name, kind, registry or struct, marks, error for null, error for an unknown handle.",
        "Parameter = tuple[str, str, str, str, int, int]",
        "# Name, family (none for a native call), result type, parameters.",
        "SIGNATURES: tuple[tuple[str, str, str, tuple[Parameter, ...]], ...] = (",
    ]
    for call in table.slots:
        parameters = tuple(_parameter(table, call, p, numbers) for p in call.all_parameters)
        family = "" if call.native else call.family
        lines.append(f"    {(call.name, family, call.result, parameters)!r},")
    lines += [
        ")",
        "# Each dispatch table's version, and where its calls start and end.",
        "TABLES = [",
    ]
    start = 0
    for dispatch in table.dispatches:
        version, end = (dispatch.major, len(dispatch.digests) - 1), start + len(dispatch.slots)
        lines.append(f"    ({version}, {(start, end)}),")
        start = end
    return "\n".join([*lines, "]", ""])
