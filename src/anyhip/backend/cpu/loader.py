"""Loads the relocatable x86-64 objects that the compiler makes.

Unlike `dlopen`, this needs no linker and no file, loads one object any number of times, and lets
each copy bind its imports as it likes.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import struct
from collections.abc import Callable, Mapping

from anyhip.backend.cpu import symbol_file
from anyhip.backend.cpu.bindings import Announced
from anyhip.base import elf
from anyhip.base.errors import Error, OutOfMemoryError, Status
from anyhip.compiler import cache

_ABSOLUTE, _RELATIVE, _CALL, _THROUGH_TABLE = 1, 2, 4, (9, 41, 42)  # Kinds of relocation.
# Each symbol has a stub that jumps through the address after it, which is also its table entry.
_STUB = struct.Struct("<8sQ")
_JUMP = b"\xff\x25\x02\x00\x00\x00\xcc\xcc"

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
_libc.mmap.restype = ctypes.c_void_p
_MAP_FIXED = 0x10

_loaded: dict[int, LoadedObject] = {}


def loaded_ranges() -> list[tuple[int, int]]:
    """The address and size of each object's code, constants and variables."""
    return [(base, each.size) for base, each in list(_loaded.items())]


def object_at(address: int) -> LoadedObject | None:
    found = (each for base, each in list(_loaded.items()) if 0 <= address - base < each.size)
    return next(found, None)


def _stub_at(symbol: int) -> int:
    return symbol_file.HEADER_BYTES + symbol * _STUB.size


class LoadedObject:
    """`symbols` has the address and size of each that the object defines and exports.

    `resolve` gives the address of an import, or 0. `overrides` replace the object's own symbols.
    Profilers show its code under the symbol of its `kernel`.
    """

    def __init__(
        self,
        data: bytes,
        resolve: Callable[[str], int],
        overrides: Mapping[str, int] = {},
        kernel: str = "",
    ) -> None:
        sections = elf.sections(data)
        self._data, self._sections, self._kernel = data, sections, kernel
        symbols = elf.symbols(data, next(each for each in sections if each.kind == elf.SYMBOLS))
        # The stubs, the code and the constants, then on pages of their own the variables.
        self._places: dict[int, int] = {}
        code_bytes = self._code_bytes = self._place(_stub_at(len(symbols)), elf.ALLOCATED)
        size = self.size = self._place(code_bytes, elf.ALLOCATED | elf.WRITABLE)
        try:
            self._memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
        except (OSError, OverflowError) as error:
            raise OutOfMemoryError(f"no room for a module of {size} bytes: {error}") from error
        self.base = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        self.symbols: dict[str, tuple[int, int]] = {}
        for index, place in self._places.items():
            if sections[index].kind != elf.ZEROS:
                self._memory[place : place + sections[index].size] = sections[index].contents(data)
        self._relocate(self._bind(symbols, resolve, overrides))
        code, name = self._memory[:code_bytes], cache.key("symbols", cache.digest(data), kernel)
        file = cache.opened(f"{name}.so", self.symbol_file)
        if not (self._map_from(file, code) or self._map(code, mmap.MAP_ANONYMOUS, -1)):
            raise Error(
                f"this system does not let kernels run (errno {ctypes.get_errno()})",
                Status.hipErrorOperatingSystem,
            )
        addresses = {index: self.base + place for index, place in self._places.items()}
        self._data = elf.with_addresses(data, addresses)
        self._announced = Announced(self._data)
        _loaded[self.base] = self

    def symbol_file(self) -> bytes:
        code = self._memory[: self._code_bytes]
        return symbol_file.make(self._data, code, self._places, self._kernel)

    def unload(self) -> None:
        _loaded.pop(self.base, None)
        self._announced.withdraw()
        self._memory.close()

    def _map_from(self, file: int | None, code: bytes) -> bool:
        """False if there is no file, or its file system lets nothing run. Closes it."""
        if file is None:
            return False
        try:
            return os.fstat(file).st_size >= len(code) and self._map(code, 0, file)
        finally:
            os.close(file)

    def _map(self, code: bytes, flags: int, file: int) -> bool:
        """Each page is then written, so nothing depends on what the file holds."""
        flags |= mmap.MAP_PRIVATE | _MAP_FIXED
        writable = mmap.PROT_READ | mmap.PROT_WRITE
        if _libc.mmap(self.base, len(code), writable, flags, file, 0) != self.base:
            return False
        self._memory[symbol_file.HEADER_BYTES : len(code)] = code[symbol_file.HEADER_BYTES :]
        return not _libc.mprotect(self.base, len(code), mmap.PROT_READ | mmap.PROT_EXEC)

    def _place(self, end: int, flags: int) -> int:
        """Lay out the sections of one kind from `end` on. Returns the page boundary after them."""
        for index, section in enumerate(self._sections):
            if section.flags & (elf.ALLOCATED | elf.WRITABLE) == flags:
                self._places[index] = end + -end % max(section.alignment, 1)
                end = self._places[index] + section.size
        return end + -end % mmap.PAGESIZE

    def _bind(
        self, symbols: list[elf.Symbol], resolve: Callable[[str], int], overrides: Mapping[str, int]
    ) -> list[int]:
        addresses = list[int]()
        for name, binding, _, section, value, size in symbols:
            address = 0
            if section in self._places:
                address = overrides.get(name) or self.base + self._places[section] + value
                if binding:
                    self.symbols[name] = address, size
            elif name and not section and not (address := resolve(name)) and binding != elf.WEAK:
                raise Error(
                    f"device code needs `{name}`, which this system's libraries lack",
                    Status.hipErrorSharedObjectSymbolNotFound,
                )
            _STUB.pack_into(self._memory, _stub_at(len(addresses)), _JUMP, address)
            addresses.append(address)
        return addresses

    def _relocate(self, addresses: list[int]) -> None:
        for section in self._sections:
            if section.kind != elf.RELOCATIONS or section.target not in self._places:
                continue
            table = section.contents(self._data)
            for offset, kind, symbol, addend in elf.RELOCATION.iter_unpack(table):
                at, address = self._places[section.target] + offset, addresses[symbol]
                if kind == _ABSOLUTE:
                    struct.pack_into("<Q", self._memory, at, (address + addend) % (1 << 64))
                    continue
                stub = self.base + _stub_at(symbol)
                if kind in _THROUGH_TABLE:
                    address = stub + len(_JUMP)
                elif kind == _CALL and not 0 <= address - self.base < len(self._memory):
                    address = stub
                distance = address + addend - self.base - at
                if kind not in (_RELATIVE, _CALL, *_THROUGH_TABLE) or abs(distance) >= 1 << 31:
                    raise Error(
                        f"the module is too large, or needs relocation {kind}",
                        Status.hipErrorInvalidImage,
                    )
                struct.pack_into("<i", self._memory, at, distance)
