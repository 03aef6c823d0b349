"""The table's constants and structs as Python modules: `abi` for HIP's, `cuda_abi` for CUDA's."""

import keyword
import re
from collections.abc import Iterator

from .headers import NOTICE
from .layouts import DIM3, layout, resolve
from .table import Enum, Record, Table

_IMPORTS = "from typing import Any\nfrom anyhip.capi.bridge import structs"
Descriptors = dict[str, tuple[str, str]]  # By field: its type, and the expression that makes it.


def numbers(table: Table) -> dict[str, int]:
    """The value of every constant and enumerator."""
    enums = (entry for entry in table.types.values() if isinstance(entry, Enum))
    constants = [*table.constants, *(member for enum in enums for member in enum.members)]
    texts = {each.name: re.sub(r"\(.*\)|(?<=\d)[uU]$", "", each.value) for each in constants}
    return {name: int(texts.get(text, text), 0) for name, text in texts.items()}


def renumbering(enum: Enum, values: dict[str, int]) -> dict[int, int]:
    """From HIP's values to those of a CUDA enum, where they differ."""
    return {values[model]: values[m.name] for m in enum.members for model in m.model.split()}


class Structs:
    """The class of each struct. One of CUDA's shows the names and values of its model's fields."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._values = numbers(table)
        self._descriptors: dict[str, Descriptors] = {}
        self.classes: dict[str, str] = {}  # By struct: the module and name of its class.
        self.lines: dict[str, list[str]] = {"abi": [], "cuda_abi": []}
        records = [entry for entry in table.ordered_types() if isinstance(entry, Record)]
        for record in sorted(records, key=lambda record: record.api != "hip"):
            self._add(record, "abi" if record.api == "hip" else "cuda_abi", record.model)

    def _add(self, record: Record, module: str, model: str) -> None:
        for field in record.fields:
            if isinstance(field.type, Record) and field.name:
                inner = f"{model}_{field.name}"
                self._add(field.type, module, inner if inner in self.classes else "")
        size = layout(self._table, record).size
        own = self._descriptors[record.name] = {"SIZE": ("", str(size)), **self._fields(record)}
        lines = self.lines[module]
        if model and own == self._descriptors[model]:
            self.classes[record.name] = self.classes[model]
            lines.append(f"{record.name} = {self.classes[model]}")
            return
        self.classes[record.name] = f"{module}.{record.name}"
        base = self.classes[model] if model else "structs.Struct"
        lines.append(f"class {record.name}({base.removeprefix(f'{module}.')}):")
        lines.append("    __slots__ = ()")
        absent = dict.fromkeys(self._descriptors.get(model, {}), ("Any", "structs.Absent()"))
        for name, (hint, made) in (absent | own).items():
            annotation = f': "structs.Field[{"Any" if model else hint}]"' * (name != "SIZE")
            lines.append(re.sub(rf"\b{module}\.", "", f"    {name}{annotation} = {made}"))

    def _fields(self, record: Record, base: int = 0) -> Descriptors:
        found: Descriptors = {}
        for field, offset, bit in layout(self._table, record).places:
            kind, at = resolve(self._table, field.type), base + offset
            if isinstance(kind, Record) and not field.name:
                found |= self._fields(kind, at)
                continue
            named = self._table.types.get(field.type) if isinstance(field.type, str) else None
            if kind is DIM3 or field.model.endswith("Dim"):
                hint, made = "tuple[int, int, int]", f"Numbers({at}, 'I', 3)"
            elif isinstance(kind, Record):
                hint, made = self.classes[kind.name], f"Nested({at}, {self.classes[kind.name]})"
            elif isinstance(named, Enum) and (changed := renumbering(named, self._values)):
                hint, made = "int", f"Renumbered({at}, {changed})"
            elif field.bits:
                hint, made = "int", f"Bit({at}, {bit})"
            elif field.count and kind in "bB":
                hint, made = "bytes", f"Bytes({at}, {field.count})"
            else:
                hint, made = "float" if kind == "f" else "int", f"Number({at}, {kind!r})"
                if field.count:
                    hint, made = f"tuple[{hint}, ...]", f"Numbers({at}, {kind!r}, {field.count})"
            name = field.model or field.name
            found[name + "_" * keyword.iskeyword(name)] = hint, f"structs.{made}"
        return found


def _constants(table: Table, of_hip: bool) -> Iterator[str]:
    values = numbers(table)
    for entry in [*table.constants, *table.types.values()]:
        if (entry.api == "hip") == of_hip:
            for each in entry.members if isinstance(entry, Enum) else [entry]:
                if each.name in values:
                    yield f"{each.name} = {values[each.name]}"


def modules(table: Table, structs: Structs) -> dict[str, str]:
    hip = [f'"""HIP\'s constants and structs. {NOTICE}"""', _IMPORTS]
    hip += [*_constants(table, True), *structs.lines["abi"]]
    cuda = [f'"""CUDA\'s constants and structs. {NOTICE}"""', _IMPORTS]
    cuda += ["from anyhip.capi import abi", *_constants(table, False), *structs.lines["cuda_abi"]]
    return {"capi/abi.py": "\n".join([*hip, ""]), "capi/cuda_abi.py": "\n".join([*cuda, ""])}
