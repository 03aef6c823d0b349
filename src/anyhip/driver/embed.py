"""How device code travels in object files.

The host code of a source file refers to its bundle as `__hip_fatbin_ID`. A complete bundle is
defined under that name in the same object. A relocatable one is kept there as a record, in a
section that the linker drops; the device link merges all records and defines every name.
"""

import hashlib
import mmap
import os
import struct
from collections.abc import Iterable, Iterator

from anyhip.base import elf
from anyhip.driver.tools import UsageError

_MAGIC = b"\x7fanyhip-relocatable\xff"
# New facts belong in the bundle, which has upgrades of its own. A new layout here needs a new
# version, and the old layout must still be read.
_VERSION = 1
# The version, the unit's id and the bundle's size. No bundle means: linked in this very object.
_RECORD = struct.Struct("<IQQ")
_ESCAPES = [f"\\{byte:03o}" for byte in range(256)]
_RELOCATION = struct.Struct("<Q16s")  # Where, and what to put there.
_OWN_CONSTRUCTORS = elf.CONSTRUCTORS, elf.ALLOCATED | elf.WRITABLE  # And in no group.
_NO_EXECUTABLE_STACK = '.section .note.GNU-stack,"",@progbits\n'


def unit_id(cuid: str) -> int:
    """The ID that clang derives from `-cuid`."""
    return int.from_bytes(hashlib.md5(cuid.encode(), usedforsecurity=False).digest()[:8], "little")


def wants_bundle(host_code: bytes, unit: int) -> bool:
    """Whether compiled host code registers any kernel or variable."""
    return f"__hip_fatbin_{unit:x}".encode() in host_code


def registering_first(host_object: bytes) -> bytes:
    """Move clang's constructor that registers device code from last to first, so that the file's
    static initialisers can use its kernels and managed variables."""
    data = bytearray(host_object)
    sections = elf.sections(host_object)
    for kind, _, start, size, _, target, _ in sections:
        if kind == elf.RELOCATIONS and sections[target][:2] == _OWN_CONSTRUCTORS:
            places, entries = zip(*_RELOCATION.iter_unpack(data[start : start + size]), strict=True)
            rotated = map(_RELOCATION.pack, places, (entries[-1], *entries))
            data[start : start + size] = b"".join(rotated)
    return bytes(data)


def complete(unit: int, bundle: bytes) -> str:
    """Assembly that gives one unit its bundle."""
    return _bundle([unit], bundle) + _NO_EXECUTABLE_STACK


def relocatable(unit: int, bundle: bytes) -> str:
    """Assembly that keeps a bundle for the device link."""
    return _record(unit, bundle) + _NO_EXECUTABLE_STACK


def linked(units: Iterable[int], bundle: bytes) -> str:
    """Assembly that gives relocatable units one bundle, and one handle to register it under."""
    units = list(units)
    handle = f".bss\n.p2align 3\n{_labels('__hip_gpubin_handle', units)}.zero 8\n"
    marks = "".join(_record(unit, b"") for unit in units)
    return _bundle(units, bundle) + handle + marks + _NO_EXECUTABLE_STACK


def unlinked(paths: Iterable[str]) -> dict[int, bytes]:
    """The bundles in these objects and archives that no device link has merged yet."""
    bundles: dict[int, bytes] = {}
    for path in paths:
        for unit, bundle in _records(path):
            if bundles.get(unit) != b"":
                bundles[unit] = bundle
    return {unit: bundle for unit, bundle in bundles.items() if bundle}


def _records(path: str) -> Iterator[tuple[int, bytes]]:
    if not os.path.getsize(path):
        return
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        while (start := data.find(_MAGIC)) >= 0:
            data.seek(start + len(_MAGIC))
            version, unit, size = _RECORD.unpack(data.read(_RECORD.size).ljust(_RECORD.size))
            if not 0 < version <= _VERSION or size > len(data) - data.tell():
                raise UsageError(f"{path} is damaged, or a newer anyhip made it; rebuild it")
            yield unit, data.read(size)


def _labels(prefix: str, units: list[int]) -> str:
    names = [f"{prefix}_{unit:x}" for unit in units]
    return "".join(f".globl {name}\n.hidden {name}\n{name}:\n" for name in names)


def _data(data: bytes) -> str:
    return f'.ascii "{data.decode("latin-1").translate(_ESCAPES)}"\n'


def _bundle(units: list[int], bundle: bytes) -> str:
    labels = _labels("__hip_fatbin", units)
    return f'.section .hip_fatbin,"a",@progbits\n.p2align 4\n{labels}{_data(bundle)}'


def _record(unit: int, bundle: bytes) -> str:
    header = _MAGIC + _RECORD.pack(_VERSION, unit, len(bundle))
    return f'.section .anyhip_relocatable,"e",@progbits\n{_data(header + bundle)}'
