"""The index of a bundle as it is stored: JSON, in the present format or in any earlier one.

A new field of a record needs only a default. Any other change raises `VERSION` and adds an upgrade.
Either way, tests/stored holds what each release wrote.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from anyhip.compiler.options import Target
from anyhip.compiler.signature import Parameter, Signature, Variable

VERSION = 2

Index = dict[str, Any]
_Record = TypeVar("_Record", Signature, Parameter, Variable, Target)

# Any other field has the type of its default.
_REQUIRED_TYPES = {"parameters": tuple, "offset": int, "size": int, "alignment": int}


def _name_the_fields(index: Index) -> Index:
    """Format 1 had one device pass, and stored records as rows."""

    def named(names: str, row: list[Any]) -> Index:
        fields = {
            name: value for name, value in zip(names.split(), row, strict=True) if name != "_"
        }
        for nested in fields.keys() & {"parameters", "fields"}:
            fields[nested] = [named(parameter, inner) for inner in fields[nested]]
        return fields

    kernel = "symbol name parameters size static_shared_bytes max_threads _ _ needs_warps"
    parameter = "name spelling offset size kind dtype const fields"
    only = {
        "entry": "anyhip-x86_64-unknown-linux-gnu-",
        "checksum": index["bitcode_checksum"],
        "targets": [{"capability": 70, "warp_size": 32}],
        "kernels": [named(kernel, row) for row in index["kernels"]],
        "variables": [named("symbol name size alignment kind", row) for row in index["variables"]],
    }
    return {"passes": [only], "names": index["names"]}


# Each takes the format of its number to the next.
_UPGRADES: dict[int, Callable[[Index], Index]] = {1: _name_the_fields}


def upgraded(index: Index, version: int) -> Index:
    for older in range(version, VERSION):
        index = _UPGRADES[older](index)
    return index


def to_fields(record: _Record) -> Index:
    """Fields that have their defaults are left out, so a default must never change."""
    return {
        name: [to_fields(inner) for inner in value] if type(value) is tuple else value
        for name, value in record._asdict().items()
        if value != record._field_defaults.get(name)
    }


def from_fields(kind: type[_Record], fields: Index) -> _Record:
    """Raises `TypeError` if a field is missing, unknown or of the wrong type."""
    values: Index = {}
    for name, value in fields.items():
        if type(value) is list:
            value = tuple(from_fields(Parameter, inner) for inner in value)
        defaults = kind._field_defaults
        wanted = type(defaults[name]) if name in defaults else _REQUIRED_TYPES.get(name, str)
        if type(value) is not wanted:
            raise TypeError(f"the {name} of a {kind.__name__} has the wrong type")
        values[name] = value
    return kind(**values)
