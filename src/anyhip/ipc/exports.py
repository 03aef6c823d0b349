"""Exporting a pool's blocks to other processes (IPC-1).

A live block never moves, so all that an importer needs is that the block stays live. Its free is
therefore diverted, and reaches the pool only once no process holds the block.
"""

from __future__ import annotations

from functools import lru_cache, partial
from struct import Struct
from typing import Any

from anyhip.backend.seam import Physical, Place
from anyhip.base.clock import Resource
from anyhip.base.errors import InvalidValueError
from anyhip.base.lock import Lock
from anyhip.ipc import state
from anyhip.ipc.handles import Handle
from anyhip.ipc.mappings import PIECE, Piece
from anyhip.memory.pool.pool import MemoryPool
from anyhip.memory.pool.spans import Span, SpanOwner
from anyhip.runtime.device import Device
from anyhip.runtime.observers import OBSERVERS
from anyhip.runtime.stream import Stream
from anyhip.space import addresses
from anyhip.space.allocation import Allocation

# The device's UUID and whether it is a CPU, then the block's offset and size. Pieces follow.
BLOCK = Struct("<16s?QQ")

_lock = Lock()  # Keeps a block from being exported twice.


class ExportedBlock(SpanOwner):
    """Receives an exported block's free in place of its pool, and passes it on later."""

    def __init__(self, span: Span, pool: MemoryPool) -> None:
        SpanOwner.__init__(self, pool.access_of)
        self.pool = pool
        self._size = span.size
        offset, physicals = pool.physicals(span.address, span.size)
        places, pieces = _locate(pool.device, tuple(physicals))
        properties = pool.device.properties
        block = BLOCK.pack(properties.uuid, properties.portable_memory, offset, span.size)
        self.export = state.exporter().issue(block + pieces, places)

    def free(self, span: Span, stream: Stream | None) -> None:
        if stream is not None:
            stream.tick()
        state.exporter().revoke(self.export)
        self._retire(span, stream, None)

    def drop(self, span: Span, stream: Stream, resource: Resource | None) -> None:
        """The handle stays valid while anyone holds it, so that they can pass the memory on."""
        self._retire(span, stream, resource)

    def _retire(self, span: Span, stream: Stream | None, resource: Resource | None) -> None:
        if span.size:  # A device's reset frees again the blocks whose free is delayed.
            span.size = 0  # No address is in it any more.
            self.export.on_end = partial(self._end, span, stream, resource)
            state.exporter().retire(self.export)

    def _end(self, span: Span, stream: Stream | None, resource: Resource | None) -> None:
        span.size = self._size
        span.divert(self.pool)
        if stream is None:
            span.free(None)
        else:
            span.drop(stream, resource)


@lru_cache(16)  # A pool hands out the same chunks again and again.
def _locate(device: Device, physicals: tuple[Physical, ...]) -> tuple[list[Place], bytes]:
    """Places for the server, and packed pieces. Neighbours within one file become one piece."""
    places: list[Place] = []
    pieces: list[Piece] = []
    for physical in physicals:
        place = device.backend.locate(physical)
        descriptor = -1 if place.function else place.item
        last = pieces[-1] if pieces and descriptor >= 0 else None
        if last and (last.descriptor, last.offset + last.size) == (descriptor, place.offset):
            pieces[-1] = Piece(descriptor, last.offset, last.size + physical.size, last.serial)
        else:
            places.append(place)
            pieces.append(Piece(descriptor, place.offset, physical.size, place.serial))
    return places, b"".join(PIECE.pack(*piece) for piece in pieces)


def pool_of(allocation: Allocation | None) -> MemoryPool | None:
    """The pool that a block came from."""
    owner: Any = allocation.pool if isinstance(allocation, Span) else None
    pool = owner.pool if isinstance(owner, ExportedBlock) else owner
    return pool if isinstance(pool, MemoryPool) else None


def export(address: int) -> Handle:
    """The handle of the whole block around an address. A block has one, for life."""
    with _lock:
        span = addresses.find(address)
        pool = pool_of(span)
        if pool is None or not isinstance(span, Span):
            found = (
                f"{address:#x} is in no live allocation" if span is None else f"this is {span!r}"
            )
            raise InvalidValueError(f"only blocks from hipMalloc or a pool can be shared: {found}")
        exported = span.pool
        if not isinstance(exported, ExportedBlock):
            exported = ExportedBlock(span, pool)
            span.divert(exported)
            for observer in OBSERVERS:
                observer.exported(span)
        return exported.export.handle
