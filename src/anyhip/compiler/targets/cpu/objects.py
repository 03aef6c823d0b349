"""A bundle's CPU code as ELF objects, each made at its first use and then cached.

A module has one image, with its variables and the functions that pointers may hold, and an object
for each variant of each kernel. Objects import the image's symbols and the C library's.
"""

from __future__ import annotations

from functools import cached_property

from anyhip.base.settings import settings
from anyhip.compiler import cache, toolchain
from anyhip.compiler.bundle import Bundle
from anyhip.compiler.targets.cpu.target import Machine, Variant, this_machine

ENTRY = "anyhip_entry"  # An `anyhip_entry`, in each kernel's object.
PREFIX = "device."  # Keeps the module's own names apart from the C library's.


class Objects:
    """The passes are imported only when something is missing from the cache."""

    def __init__(self, bundle: Bundle, machine: Machine | None = None) -> None:
        self._bitcode, self._machine = bundle.require_bitcode(), machine or this_machine()
        self._checked = bool(settings().check)
        self._identity = cache.digest(self._bitcode), tuple(self._machine), self._checked

    @cached_property
    def _text(self) -> str:
        return toolchain.convert(self._bitcode, "-S").decode()

    def image(self) -> bytes:
        def make() -> bytes:
            from anyhip.compiler.targets.cpu import lower

            return lower.image(self._text, self._machine, self._checked)

        return cache.remember(cache.key("image", self._identity), make)

    def kernel(self, symbol: str, variant: Variant) -> bytes:
        def make() -> bytes:
            from anyhip.compiler.targets.cpu import lower

            return lower.kernel(self._text, symbol, variant, self._machine, self._checked)

        return cache.remember(cache.key("kernel", self._identity, symbol, tuple(variant)), make)
