"""The way in which a tool, such as the checker, may change where CPU devices' memory lies."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from anyhip.backend.cpu import bindings


class AddressSpace(Protocol):
    """Each method raises `OSError` if it fails."""

    def reserve_range(self, size: int, alignment: int) -> int: ...

    def unreserve_range(self, address: int, size: int) -> None: ...

    def map_file(self, address: int, size: int, descriptor: int, offset: int) -> None: ...

    def unmap_file(self, address: int, size: int) -> None: ...


@dataclass(slots=True)
class CpuHooks:
    address_space: AddressSpace = bindings


CPU_HOOKS = CpuHooks()
