"""A maths library's call as a command."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from anyhip.base.commands import HostCall


class Touch(NamedTuple):
    """`depth` slices of `height` rows of `width` bytes. The pitches are in bytes too."""

    writes: bool
    address: int
    width: int
    height: int = 1
    depth: int = 1
    row_pitch: int = 0
    slice_pitch: int = 0


class Operand(Protocol):
    def touches(self) -> Iterator[Touch]: ...


class LibraryCall(HostCall):
    """A CPU device runs it as the host call that it is. A GPU runs `native`."""

    name: str
    operands: Iterable[Operand]
    native: Any = None  # The call of the vendor's library, in its back end's form.

    @property
    def touches(self) -> list[Touch]:
        """Complete once it has run, since a batch's addresses may be in device memory."""
        return [touch for operand in self.operands for touch in operand.touches()]
