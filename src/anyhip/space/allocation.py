"""What an address can belong to."""

from __future__ import annotations

from enum import Enum
from itertools import count
from typing import Any

from anyhip.backend.seam import Access
from anyhip.base.clock import Resource
from anyhip.base.errors import InvalidValueError

_identities = count(1)


class Kind(Enum):
    """Where memory lives, and how it came to be."""

    DEVICE = "device"
    VARIABLE = "variable"
    PINNED = "pinned"
    REGISTERED = "registered"
    MANAGED = "managed"

    def __init__(self, word: str) -> None:
        self.on_device = word in ("device", "variable")  # The host and all devices use the rest.


class Allocation:
    """A live range of addresses. Streams and devices are the runtime's, a layer above."""

    def __init__(self, address: int, size: int, kind: Kind, device: Any) -> None:
        self.address = address
        self.size = size
        self.kind = kind
        self.device = device  # Its owner: for host memory, the device that was current.
        self.flags = 0  # The caller's, exactly (VM-9).
        self.synchronous = False  # Whether its synchronous copies and memsets always wait.
        self.serial = 0

    def __repr__(self) -> str:
        return f"{self.size} bytes of {self.kind.value} memory at {self.address:#x}"

    def identity(self) -> int:
        """A number that no other allocation of this process has, at this address or another."""
        if not self.serial:
            self.serial = next(_identities)
        return self.serial

    def at(self, address: int) -> Allocation | None:
        """The allocation at an address in this range: itself, unless it is divided further."""
        return self

    def live_size(self) -> int:
        """The bytes of the range that the program has asked for."""
        return self.size

    def extent(self, address: int) -> int:
        """How many bytes one copy or fill may cover from an address inside."""
        return self.address + self.size - address

    def require_memory(self, address: int) -> None:
        """Raise if a command that ran now would find nothing mapped at an address inside."""

    def access(self, device: Any) -> Access:
        """What the device may do with it."""
        return (
            Access.READ_WRITE if device is self.device or not self.kind.on_device else Access.NONE
        )

    def free(self, stream: Any) -> None:
        """Free it in the stream's order. With None, the device's work has finished."""
        raise InvalidValueError(f"{self!r} cannot be freed by this call")

    def resource(self) -> Resource | None:
        """What commands touch in place of a Python buffer's own resource, if anything."""
        return None

    def try_drop(self, stream: Any) -> bool:
        """`drop` with no resource, if that takes no wait and no driver call: a finalizer may."""
        return False

    def drop(self, stream: Any, resource: Resource | None) -> None:
        """Free it after the stream's work so far and the resource's uses. It never raises."""
        raise NotImplementedError
