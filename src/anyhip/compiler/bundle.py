"""Compiled device code, stored as a clang offload bundle.

A bundle is a table of named entries. Ours has a JSON index (signatures, variables and checksums),
and the bitcode of each device pass, from which every back end makes its own code.
"""

from __future__ import annotations

import binascii
import json
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from anyhip.base.errors import Error, Status
from anyhip.compiler.bundle_index import VERSION, Index, from_fields, to_fields, upgraded
from anyhip.compiler.options import AMD_32_LANES, Target
from anyhip.compiler.signature import Signature, Variable

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
TEXT_MAGIC = b"// An anyhip bundle, in base64."

_INDEX = "anyhip-index"
_OURS = "anyhip-"  # How the name of each of our entries starts.
_COPIES = ("debug", "unoptimised")  # The fields that hold other forms of a pass's bitcode.
_COUNT = struct.Struct("<Q")
_ENTRY = struct.Struct("<QQQ")  # Offset, size, and the length of the name that follows.
_INDEX_HEAD = struct.Struct("<II")  # Version, and the checksum of the rest.
_MAX_ENTRIES = _MAX_NAME = 256
_MAX_SIZE = 1 << 32

Reader = Callable[[int, int], bytes]


class Bundle(NamedTuple):
    """One module's device code. Another compiler's bundle parses too, and covers no device.

    The fields are those of its first device pass. A device loads what `for_device` gives.
    """

    kernels: Mapping[str, Signature]  # By symbol.
    variables: Mapping[str, Variable]  # By symbol.
    names: Mapping[str, str]  # The symbol of each name expression that was asked for.
    bitcode: bytes
    # Variables that live in another loaded module, by address. Not stored by `to_bytes`.
    bound: Mapping[str, int] = {}
    target: Target = Target()
    # What the NVIDIA back end would make of the bitcode, if that was done at build time.
    ptx: bytes = b""
    # With `-G`, a second copy of the bitcode, which the CPU runs for the sake of debuggers.
    debug: bytes = b""
    # What the checker lowers, if there is any: see frontend/unoptimised.py.
    unoptimised: bytes = b""
    # The passes for other targets. Those that came out the same have equal bitcode, stored once.
    others: tuple[Bundle, ...] = ()

    @staticmethod
    def of(passes: Sequence[Bundle]) -> Bundle:
        return passes[0]._replace(others=tuple(passes[1:]))

    @property
    def passes(self) -> list[Bundle]:
        return [self._replace(others=()), *self.others]

    def for_device(self, capability: int, warp_sizes: Sequence[int] = (32, 64)) -> Bundle:
        """The pass for the newest target that is no newer than the device, or else for the oldest.

        Raises `hipErrorNoBinaryForGpu` if every pass needs warps that the device cannot run.
        """
        sizes = [each.target.warp_size for each in self.passes]
        size = max((size for size in sizes if size in warp_sizes), default=0)
        if not size:
            raise Error(
                f"the module counts on warps of {sizes[0]} lanes, and this device's have "
                f"{warp_sizes[0]}: run it on the CPU, or build it with "
                f"--offload-arch={AMD_32_LANES} and without -mwavefrontsize64",
                Status.hipErrorNoBinaryForGpu,
            )
        fitting = [each for each in self.passes if each.target.warp_size == size]
        fitting.sort(key=lambda each: each.target)
        return [fitting[0], *(each for each in fitting if each.target.capability <= capability)][-1]

    @staticmethod
    def parse(data: bytes) -> Bundle:
        """Raises `hipErrorInvalidImage` for damaged data. Bytes after the end are ignored."""
        if data.startswith(TEXT_MAGIC):
            data = _decoded(data)
        entries = {}
        for name, offset, size in _table(lambda offset, size: data[offset : offset + size]):
            if offset + size > len(data):
                raise _damaged("it is cut short")
            entries[name] = bytes(data[offset : offset + size])
        return _from_entries(entries)

    @staticmethod
    def length(read: Reader) -> int:
        """The size of the bundle whose bytes `read(offset, size)` gives. Reads only its table."""
        return max(offset + size for _, offset, size in _table(read))

    @staticmethod
    def warp_sizes(read: Reader) -> set[int]:
        """Those of the passes of the bundle that `read` gives. Reads only its index."""
        entries = {name: read(at, size) for name, at, size in _table(read) if name == _INDEX}
        return {each.target.warp_size for each in _from_entries(entries).passes}

    def signature(self, symbol: str) -> Signature | None:
        """Of a kernel that any pass has."""
        having = (each for each in self.passes if symbol in each.kernels)
        return next((each.kernels[symbol] for each in having), None)

    def to_bytes(self) -> bytes:
        passes, copies = dict[bytes, Index](), dict[str, bytes]()
        for each in self.passes:
            if each.bitcode not in passes:
                passes[each.bitcode] = {
                    "entry": f"{_OURS}bitcode-{len(passes)}",
                    "checksum": zlib.crc32(each.bitcode),
                    "targets": [],
                    "kernels": [*map(to_fields, each.kernels.values())],
                    "variables": [*map(to_fields, each.variables.values())],
                }
                for field in _COPIES:
                    if copy := getattr(each, field):
                        passes[each.bitcode][f"{field}_checksum"] = zlib.crc32(copy)
                        copies[f"{passes[each.bitcode]['entry']}-{field}"] = copy
            passes[each.bitcode]["targets"].append(to_fields(each.target))
        contents = {"passes": [*passes.values()], "names": dict(self.names)}
        index = json.dumps(contents, separators=(",", ":")).encode()
        index = _INDEX_HEAD.pack(VERSION, zlib.crc32(index)) + index
        parts = {_INDEX: index} | {about["entry"]: bitcode for bitcode, about in passes.items()}
        parts |= copies | {_ptx_entry(each.target): each.ptx for each in self.passes if each.ptx}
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

    def bind(each: Bundle) -> Bundle:
        shared = {symbol: at for symbol, at in addresses.items() if symbol in each.variables}
        return each._replace(bound={**each.bound, **shared})

    return Bundle.of([*map(bind, bundle.passes)])


def as_text(bundle: bytes) -> bytes:
    """The form that stands in for PTX, which programs handle as a C string."""
    lines = (binascii.b2a_base64(bundle[at : at + 57]) for at in range(0, len(bundle), 57))
    return b"".join([TEXT_MAGIC, b"\n", *lines])


def _ptx_entry(target: Target) -> str:
    return f"{_OURS}ptx-{target.capability}{target.suffix}"


def _decoded(text: bytes) -> bytes:
    try:
        return binascii.a2b_base64(text[len(TEXT_MAGIC) :].partition(b"\0")[0])
    except binascii.Error:
        raise _damaged("its text is cut short") from None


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


def _from_entries(entries: Mapping[str, bytes]) -> Bundle:
    if _INDEX not in entries:
        if any(name.startswith(_OURS) for name in entries):
            raise _damaged("it has no index")
        return Bundle({}, {}, {}, b"")
    try:
        return Bundle.of([*_passes(_read_index(entries[_INDEX]), entries)])
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise _damaged(f"its index is malformed ({error!r})") from None


def _read_index(entry: bytes) -> Index:
    if len(entry) < _INDEX_HEAD.size:
        raise _damaged("its index is cut short")
    version, checksum = _INDEX_HEAD.unpack_from(entry)
    if version > VERSION:
        raise _damaged(
            f"it has format {version}, and this anyhip reads up to {VERSION}; upgrade it"
        )
    body = entry[_INDEX_HEAD.size :]
    if not body or zlib.crc32(body) != checksum:
        raise _damaged("its index does not match its checksum")
    return upgraded(json.loads(body), version)


def _passes(index: Index, entries: Mapping[str, bytes]) -> Iterator[Bundle]:
    names = {expression: str(symbol) for expression, symbol in index["names"].items()}
    for about in index["passes"]:
        bitcode = entries.get(about["entry"], b"")
        copies = [entries.get(f"{about['entry']}-{field}", b"") for field in _COPIES]
        sums = [about["checksum"], *(about.get(f"{field}_checksum", 0) for field in _COPIES)]
        if bitcode and [*map(zlib.crc32, [bitcode, *copies])] != sums:  # The index may be alone.
            raise _damaged("its code does not match its checksum")
        kernels = {k["symbol"]: from_fields(Signature, k) for k in about["kernels"]}
        variables = {v["symbol"]: from_fields(Variable, v) for v in about["variables"]}
        for fields in about["targets"]:
            target = from_fields(Target, fields)
            ptx = entries.get(_ptx_entry(target), b"")
            yield Bundle(kernels, variables, names, bitcode, {}, target, ptx, copies[0], copies[1])
