"""The 64 bytes that name something in another process (IPC-9)."""

from __future__ import annotations

from enum import IntEnum
from hashlib import blake2b
from struct import Struct
from typing import NamedTuple

from anyhip.base.errors import InvalidValueError

VERSION = 1  # Of handles, ledgers, pool descriptors and the server's messages.

_MAGIC = b"anyhip"
_FIELDS = Struct("<6sBB12sIII16s8s")
_CHECK_SIZE = 8


class Subject(IntEnum):
    """What a handle is for."""

    MEMORY = 1
    EVENT = 2
    POOL_POINTER = 3


class Handle(NamedTuple):
    owner: bytes  # Random, so that no later process is taken for the exporter.
    process: int
    descriptor: int  # Of the ledger, in that process.
    cell: int
    token: bytes
    pool: bytes = bytes(8)

    @property
    def seal(self) -> int:
        """What the cell holds while the handle is valid. The token cannot be had from it."""
        return int.from_bytes(blake2b(self.token, digest_size=8).digest()) | 1

    def pack(self, subject: Subject) -> bytes:
        fields = _FIELDS.pack(_MAGIC, VERSION, subject, *self)
        return fields + _check(fields)

    @classmethod
    def unpack(cls, data: bytes, subject: Subject) -> Handle:
        fields, check = data[: _FIELDS.size], data[_FIELDS.size :]
        if not data.startswith(_MAGIC) or len(check) != _CHECK_SIZE:
            raise InvalidValueError("these bytes are not a handle that anyhip made")
        _, version, given, *rest = _FIELDS.unpack(fields)
        if version != VERSION:
            raise InvalidValueError(
                f"the handle has format {version}, and this anyhip reads format {VERSION}: "
                "use one version in both processes"
            )
        if check != _check(fields):
            raise InvalidValueError("the handle is damaged")
        if given != subject:
            raise InvalidValueError(f"the handle is not one for {subject.name.lower()}")
        return cls(*rest)


def stale() -> InvalidValueError:
    return InvalidValueError("the handle is stale: its exporter has freed what it named")


def gone(handle: Handle) -> InvalidValueError:
    return InvalidValueError(
        f"the exporting process {handle.process} has ended, is out of reach or is another user's. "
        "Keep it alive until its handles have been opened"
    )


def _check(fields: bytes) -> bytes:
    return blake2b(fields, digest_size=_CHECK_SIZE).digest()
