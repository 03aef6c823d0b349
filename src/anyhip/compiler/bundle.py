"""Compiled device code, stored as a clang offload bundle.

A bundle is a table of named entries. Ours has a JSON index (signatures, variables and a checksum of
the code), and bitcode from which every back end makes its own.
"""

from __future__ import annotations

import json
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from anyhip.base.errors import Error, Status
from anyhip.compiler.options import Target
from anyhip.compiler.signature import Parameter, Signature, Variable

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
# Covers the index, and the primitives that the bitcode calls (include/anyhip/primitives.h).
VERSION = 1

_INDEX = "anyhip-index"
_BITCODE = "anyhip-x86_64-unknown-linux-gnu-"
_COUNT = struct.Struct("<Q")
_ENTRY = struct.Struct("<QQQ")  # Offset, size, and the length of the name that follows.
_INDEX_HEAD = struct.Struct("<II")  # Version, and the checksum of the rest.
_MAX_ENTRIES = _MAX_NAME = 256
_MAX_SIZE = 1 << 32

_FIELD_TYPES: dict[type, tuple[type, ...]] = {
    Signature: (str, str, tuple, int, int, int, bool, bool, bool),
    Parameter: (str, str, int, int, str, str, bool, tuple),
    Variable: (str, str, int, int, str),
}

_Record = TypeVar("_Record", Signature, Parameter, Variable)
Reader = Callable[[int, int], bytes]


class Bundle(NamedTuple):
    """One module's device code. Another compiler's bundle parses too, and covers no device."""

    kernels: Mapping[str, Signature]  # By symbol.
    variables: Mapping[str, Variable]  # By symbol.
    names: Mapping[str, str]  # The symbol of each name expression that was asked for.
    bitcode: bytes
    # Variables that live in another loaded module, by address. Not stored by `to_bytes`.
    bound: Mapping[str, int] = {}
    target: Target = Target()

    @staticmethod
    def parse(data: bytes) -> Bundle:
        """Raises `hipErrorInvalidImage` for damaged data. Bytes after the end are ignored."""
        entries = {}
        for name, offset, size in _table(lambda offset, size: data[offset : offset + size]):
            if offset + size > len(data):
                raise _damaged("it is cut short")
            entries[name] = bytes(data[offset : offset + size])
        bitcode = entries.get(_BITCODE, b"")
        if _INDEX not in entries:
            if bitcode:
                raise _damaged("it has no index")
            return Bundle({}, {}, {}, b"")
        try:
            index = json.loads(_index_text(entries[_INDEX]))
            kernels = [_record(Signature, row) for row in index["kernels"]]
            variables = [_record(Variable, row) for row in index["variables"]]
            names = {expression: str(symbol) for expression, symbol in index["names"].items()}
            checksum = index["bitcode_checksum"]
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise _damaged(f"its index is malformed ({error!r})") from None
        if bitcode and zlib.crc32(bitcode) != checksum:
            raise _damaged("its code does not match its checksum")
        return Bundle(
            {k.symbol: k for k in kernels}, {v.symbol: v for v in variables}, names, bitcode
        )

    @staticmethod
    def length(read: Reader) -> int:
        """The size of the bundle whose bytes `read(offset, size)` gives. Reads only its table."""
        return max(offset + size for _, offset, size in _table(read))

    def to_bytes(self) -> bytes:
        contents = {
            "kernels": list(self.kernels.values()),
            "variables": list(self.variables.values()),
            "names": dict(self.names),
            "bitcode_checksum": zlib.crc32(self.bitcode),
        }
        index = json.dumps(contents, separators=(",", ":")).encode()
        index = _INDEX_HEAD.pack(VERSION, zlib.crc32(index)) + index
        parts = {_INDEX: index, _BITCODE: self.bitcode}
        entries = {name.encode(): part for name, part in parts.items() if part}
        table = MAGIC + _COUNT.pack(len(entries))
        offset = len(table) + sum(_ENTRY.size + len(name) for name in entries)
        for name, part in entries.items():
            table += _ENTRY.pack(offset, len(part), len(name)) + name
            offset += len(part)
        return b"".join([table, *entries.values()])

    def require_bitcode(self) -> bytes:
        """Raises `hipErrorNoBinaryForGpu` if there is none (MOD-2)."""
        if not self.bitcode:
            raise Error(
                "the module holds no code for this device: build it with `anyhip hipcc`",
                Status.hipErrorNoBinaryForGpu,
            )
        return self.bitcode


def bind_variables(bundle: Bundle, addresses: Mapping[str, int]) -> Bundle:
    """The bundle, using these variables of a module loaded on the same device for its own."""
    shared = {symbol: at for symbol, at in addresses.items() if symbol in bundle.variables}
    return bundle._replace(bound={**bundle.bound, **shared})


def _damaged(reason: str) -> Error:
    return Error(f"not a usable code bundle: {reason}", Status.hipErrorInvalidImage)


def _table(read: Reader) -> Iterator[tuple[str, int, int]]:
    position = 0

    def take(size: int) -> bytes:
        nonlocal position
        data = read(position, size)
        if len(data) != size:
            raise _damaged("it is cut short")
        position += size
        return bytes(data)

    if take(len(MAGIC)) != MAGIC:
        raise _damaged(f"it does not start with {MAGIC.decode()}")
    (count,) = _COUNT.unpack(take(_COUNT.size))
    if not 0 < count <= _MAX_ENTRIES:
        raise _damaged(f"it claims {count} entries")
    for _ in range(count):
        offset, size, name_length = _ENTRY.unpack(take(_ENTRY.size))
        if name_length > _MAX_NAME or offset + size > _MAX_SIZE:
            raise _damaged("its table is out of range")
        yield take(name_length).decode("latin-1"), offset, size


def _index_text(entry: bytes) -> bytes:
    if len(entry) < _INDEX_HEAD.size:
        raise _damaged("its index is cut short")
    version, checksum = _INDEX_HEAD.unpack_from(entry)
    if version != VERSION:
        raise _damaged(f"it has format {version}, and this anyhip reads {VERSION}; rebuild it")
    body = entry[_INDEX_HEAD.size :]
    if not body or zlib.crc32(body) != checksum:
        raise _damaged("its index does not match its checksum")
    return body


def _record(kind: type[_Record], row: list[Any]) -> _Record:
    """A named tuple from its stored fields, each of which must have its type."""
    record = kind._make(
        tuple(_record(Parameter, p) for p in v) if type(v) is list else v for v in row
    )
    if tuple(map(type, record)) != _FIELD_TYPES[kind]:
        raise TypeError(f"a {kind.__name__} has a field of the wrong type")
    return record
