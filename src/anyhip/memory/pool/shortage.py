"""What an allocation does when it finds no room (POOL-8, POOL-16). It holds no lock meanwhile."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from anyhip.base.errors import OutOfMemoryError
from anyhip.space.budget import format_size

if TYPE_CHECKING:
    from anyhip.memory.device import DeviceMemory, Holder
    from anyhip.memory.pool.chunks import Chunk
    from anyhip.memory.pool.pool import MemoryPool
    from anyhip.memory.pool.spans import Span
    from anyhip.runtime.stream import Stream

T = TypeVar("T")


def reclaim_and_retry(
    attempt: Callable[[], T],
    size: int,
    memories: Sequence[DeviceMemory],
    askers: Container[Holder] = (),
    may_block: bool = True,
) -> T:
    """Repeat an attempt that has just raised `OutOfMemoryError`.

    First all holders but the askers release their idle memory. Then, with `may_block`, the host
    waits for pending frees, and every holder releases those.
    """
    for wait in (False, True) if may_block else (False,):
        for memory in memories:
            memory.reclaim(wait, () if wait else askers)
        with suppress(OutOfMemoryError):
            return attempt()
    raise memories[0].exhausted(size)


def allocate(pool: MemoryPool, size: int, stream: Stream | None) -> Span:
    """A block that the pool has no room for. With a stream, only that waits, and not the host."""

    def attempt() -> Span:
        span = pool.try_allocate(size, stream, [])
        if span is None:
            raise OutOfMemoryError("the pool has no room")
        return span

    if size <= pool.memory.obtainable() and pool.admits(size):
        with suppress(OutOfMemoryError):
            return reclaim_and_retry(attempt, size, [pool.memory], [pool], stream is None)
        if stream is not None and pool.internal_dependencies:
            span = _after_own_frees(pool, size, stream) or _after_others_frees(pool, size, stream)
            if span is not None:
                return span
    raise exhausted(pool, size)


def _after_own_frees(pool: MemoryPool, size: int, stream: Stream) -> Span | None:
    """Make the stream wait for the pool's pending frees, one stream's at a time."""
    span, more = None, True
    while span is None and more:
        more = pool.wait_for_some(stream)
        span = pool.try_allocate(size, stream, [])
    return span


def _after_others_frees(pool: MemoryPool, size: int, stream: Stream) -> Span | None:
    """Make the stream wait for other pools' pending frees, and take over those chunks."""
    wanted = pool.shortfall()
    others = [
        other
        for other in pool.memory.pools.copy()
        if other is not pool and other.chunk_size == pool.chunk_size
    ]
    if wanted is None or sum(other.idle_chunks() for other in others) < wanted:
        return None
    donated: list[Chunk] = []
    try:
        for other in others:
            more = other.idle_chunks() > 0
            while more and len(donated) < wanted:
                more = other.wait_for_some(stream)
                other.donate(stream, wanted, donated)
        return pool.try_allocate(size, stream, donated)
    finally:
        pool.discard(donated)


def exhausted(pool: MemoryPool, size: int) -> OutOfMemoryError:
    """The error for a request that the pool's limit, or else the device, has no room for."""
    if pool.max_size and pool.used + size > pool.max_size:
        return OutOfMemoryError(
            f"{format_size(size)} would take the pool past its limit of "
            f"{format_size(pool.max_size)}: {format_size(pool.used)} is live and "
            f"{format_size(pool.reserved)} is reserved. Free blocks, or raise the limit"
        )
    return pool.memory.exhausted(size)
