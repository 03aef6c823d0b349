"""The stream-ordered pool: blocks carved from chunks, and reused as the clocks allow.

Locks: the pool's lock is held across driver calls, but never across a wait for the device or a
call into another pool. A stream's lock may be taken under it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from anyhip.backend.seam import Access, Physical
from anyhip.base.clock import Resource
from anyhip.base.errors import InvalidValueError, OutOfMemoryError
from anyhip.base.lock import Lock
from anyhip.memory.pool.chunks import Chunk, Chunks
from anyhip.memory.pool.free_lists import ANY_STAMP, Layout
from anyhip.memory.pool.placement import Placer
from anyhip.memory.pool.spans import IDLE, LIVE, Lender, Shelf, Span, make_span
from anyhip.runtime.device import Device
from anyhip.runtime.hooks import HOOKS
from anyhip.runtime.observers import OBSERVERS
from anyhip.runtime.stream import Stream
from anyhip.space import addresses
from anyhip.space.allocation import Allocation, Kind
from anyhip.space.budget import format_size

if TYPE_CHECKING:
    from anyhip.memory.device import DeviceMemory

KEEP_ALL = (1 << 64) - 1

_NO_GIFTS: list[Chunk] = []
_ARENA = 64 << 30  # How many addresses a pool takes at a time.
# A new chunk costs less than moving an old one back and forth, so the pool grows freely until it
# reserves this much more than has ever been live.
_SLACK = 1 / 64
# If it has to grow while it wastes this share, and more than a few chunks, it starts to close holes
# with blocks of up to `_FILLER` chunks, whenever the live bytes are near their peak.
_WASTE, _FEW, _FILLER, _NEAR_PEAK = 1 / 96, 8, 12, 7 / 8
# Regrouping costs moves for a round or two, so it starts after this many moves for each chunk.
_RESTLESS = 1.5


class Arena(Allocation):
    """A range of a pool's addresses, as the address space knows it."""

    def __init__(self, pool: MemoryPool, address: int, size: int) -> None:
        Allocation.__init__(self, address, size, Kind.DEVICE, pool.device)
        self.pool = pool

    def at(self, address: int) -> Allocation | None:
        return self.pool.block_at(address)


class MemoryPool(Lender):
    """A pool of one device. Make one with `DeviceMemory.create_pool`."""

    def __init__(
        self, memory: DeviceMemory, name: str, threshold: int, max_size: int, chunk: int
    ) -> None:
        self.memory = memory
        self.device = memory.device
        self.name = name
        self.threshold = threshold
        self.max_size = max_size
        self.slack = _SLACK
        self.handle_types = 0
        self.internal_dependencies = True
        self.destroyed = False
        self.used = self.used_peak = self.reserved_peak = 0
        self.access_of = {memory.device: Access.READ_WRITE}
        self._limit = min(max_size or KEEP_ALL, memory.bank.limit)
        self._slot = chunk
        # Under the checker a gap follows each block, so that an overrun hits no other.
        self._gaps = bool(HOOKS.pool_gap) and not max_size
        self._demand = 0  # The most that was live since memory was last released.
        # The least that was live since then, and the level under which moved chunks regroup.
        self._valley = self._lull = 0
        self._wasteful = False
        self._lock = Lock()
        self._layout = Layout(chunk)
        self._chunks = Chunks(memory.bank, chunk, self.access_of)
        self._placer = Placer(self._layout, self._chunks)
        self._arenas: list[Arena] = []
        # Chunks that other pools took over, mapped here until the taker is past their work.
        self._given: list[tuple[Stream, int, list[Chunk]]] = []

    @property
    def reserved(self) -> int:
        return self._chunks.reserved

    @property
    def moves(self) -> int:
        """How often a chunk was mapped at a new address."""
        return self._chunks.moves

    @property
    def follow_events(self) -> bool:
        return self._placer.follow_events

    @follow_events.setter
    def follow_events(self, allowed: bool) -> None:
        self._placer.follow_events = allowed

    @property
    def opportunistic(self) -> bool:
        return self._layout.opportunistic

    @opportunistic.setter
    def opportunistic(self, allowed: bool) -> None:
        self._layout.opportunistic = allowed

    # Allocating

    def allocate(self, size: int, stream: Stream | None) -> Allocation:
        """A block of at least one byte for the stream's later work. With None, for anyone."""
        if size > self._limit:
            raise self._exhausted(size)
        if stream is not None and not stream.is_plain():
            if stream.capture is not None:
                allocation: Allocation = stream.capture.allocate(stream, self, size)
                return allocation
            stream.tick()
        span = self._lend(size, stream, _NO_GIFTS)
        if span is None:
            span = self._lend_when_short(size, stream)
        for observer in OBSERVERS:
            observer.allocated(span, stream)
        return span

    def lend_again(self, size: int, stream: Stream) -> Span | None:
        """A short cut to `allocate`, for a request that repeats the pool's latest free.

        Compiled, it holds the GIL throughout, so the lock need only be free.
        """
        span = self._layout.latest
        if span is None or span.size != size or self._layout.last_shelf.recent is not span:
            return None
        if self._lock.claims or self.destroyed or self.used + size > self._limit:
            return None
        if not (stream.is_plain() and (span.line is stream or self._adopts(span, stream))):
            return None
        self._layout.last_shelf.recent = None
        self._layout.latest = None
        self._hand_out(span, size)
        return span

    def _adopts(self, span: Span, stream: Stream) -> bool:
        """Whether another stream's latest free is the first choice for this one."""
        own = self._layout.shelves.get(stream)
        if own is None or span.pending() or not self._layout.opportunistic:
            return False
        return own.recent is None and own.recent_length != span.length

    def _lend(self, size: int, stream: Stream | None, gifts: list[Chunk]) -> Span | None:
        length = (size + 255) & ~255  # Blocks are aligned to 256 bytes.
        if self._gaps and size & 0xFFFFF:  # Whole MiB still pack into chunks as they would.
            length += HOOKS.pool_gap
        self._lock.acquire()
        try:
            if self.destroyed:
                raise InvalidValueError("the pool was destroyed")
            if self.used + size > self._limit:
                return None
            shelf = self._layout.last_shelf
            if shelf.line is not stream:
                shelf = self._layout.shelf_of(stream)
            span = shelf.recent
            if span is not None and span.length == length:
                self._layout.take_recent(shelf)
            else:
                span = self._reuse(length, shelf)
                if span is None:
                    span = self._grow(length, shelf, gifts)
                    if span is None:
                        return None
            self._hand_out(span, size)
            return span
        finally:
            self._lock.release()

    def _hand_out(self, span: Span, size: int) -> None:
        span.state = LIVE
        span.size = size
        span.synchronous = False
        span.serial = 0
        self.used += size
        self.used_peak = max(self.used_peak, self.used)
        self._demand = max(self._demand, self.used)
        self.reserved_peak = max(self.reserved_peak, self._chunks.reserved)

    def _reuse(self, length: int, shelf: Shelf) -> Span | None:
        """Try the streams' latest frees, and then the best fit (POOL-6 to POOL-8)."""
        layout = self._layout
        stream = shelf.line
        if layout.unwatched:
            layout.watch(self._demand)
        if layout.crowded():
            layout.sweep(layout.opportunistic, False)
            shelf = layout.shelf_of(stream)
        if shelf.recent_length == length:
            shelf.recent_length = 0
            address = shelf.recent_address
            span = layout.span_at(address)
            if (
                span is not None
                and span.state == IDLE
                and address + length <= span.address + span.length
                and self._placer.usable(span, stream)
            ):
                return layout.carve(span, address, length)
        layout.settle_recent(shelf)
        span = self._placer.others_recent(length, stream)
        if span is not None:
            holder = layout.common if span.line is None else layout.shelves[span.line]
            return layout.take_recent(holder)
        self._valley = min(self._valley, self.used)
        if self.used < self._lull:
            self._lull = 0
            self._placer.regroup()
        return self._best_fit(length, shelf)

    def _best_fit(self, length: int, shelf: Shelf) -> Span | None:
        span = self._layout.common.fit(length, ANY_STAMP)
        if shelf.bytes and shelf.line is not None:
            own = shelf.fit(length, ANY_STAMP)
            if own is not None and (span is None or own.length <= span.length):
                span = own
        if span is None:
            return None
        if self._wasteful and self._slot <= length <= _FILLER * self._slot:
            tighter = self._fill_hole(span, length, shelf.line)
            if tighter is not None:
                return tighter
        return self._layout.carve(span, span.address, length)

    def _fill_hole(self, idle: Span, length: int, stream: Stream | None) -> Span | None:
        """A hole wastes the rest of the chunks at its ends. Many are worth some moves to close."""
        if self.used < self._demand * _NEAR_PEAK:
            return None
        if not self._placer.search_tighter(idle, length, stream):
            return None
        try:
            return self._placer.build(0, self._chunks.reserved, _NO_GIFTS)
        except OutOfMemoryError:
            return None

    def _grow(self, length: int, shelf: Shelf, gifts: list[Chunk]) -> Span | None:
        """Look at all the streams' free spans, then move or create chunks."""
        layout = self._layout
        stream = shelf.line
        layout.sweep(layout.opportunistic, True)
        span = self._best_fit(length, shelf)
        if span is not None:
            return span
        if stream is not None and self._placer.follow_events:
            for other in layout.waiting:
                assert other.line is not None
                span = other.fit(length, stream.clock.get(other.line, 0))
                if span is not None:
                    return layout.carve(span, span.address, length)
        before = self._chunks.reserved
        self._expect_lull(self.used + length)
        try:
            chosen = bool(gifts) and self._placer.reopen(length, stream)
            if not (chosen or self._placer.search(length, stream)):
                self._add_arena(length)
                self._placer.search(length, stream)
            wanted = self._demand * (1 + self.slack) if self._demand > self.used + length else 0
            span = self._placer.build(int(wanted), self._limit + self._slot - 1, gifts)
        except OutOfMemoryError:
            self._release_arenas()
            return None
        if self._chunks.reserved > max(before, wanted):
            waste = self._chunks.reserved - self.used - length
            self._wasteful = waste > max(self._demand * _WASTE, _FEW * self._slot)
        return span

    def _expect_lull(self, live: int) -> None:
        """Chunks are about to move. They regroup when the workload is next between rounds."""
        if live > self._demand:
            self._valley = live
        lull = self._valley + (max(self._demand, self._valley) - self._valley) // 32
        if self.used > lull and self._chunks.moves * self._slot > _RESTLESS * self.reserved:
            self._lull = lull

    def _add_arena(self, length: int) -> None:
        size = addresses.round_up(max(2 * length, min(4 * self._limit, _ARENA)), self._slot)
        # The slot that is left over keeps runs of slots from crossing into another reservation.
        address = addresses.reserve([self.device.backend], size + self._slot, self._slot)
        self._layout.add_range(make_span(self, self.device, Kind.DEVICE, address, size))
        self._arenas.append(Arena(self, address, size))
        addresses.add(self._arenas[-1])

    def _lend_when_short(self, size: int, stream: Stream | None) -> Span:
        """Take other pools' idle memory (POOL-16), then wait for pending frees (POOL-8)."""
        span = None
        if size <= self.memory.obtainable() and self.used + size <= self._limit:
            self.memory.reclaim(False, self)
            span = self._lend(size, stream, _NO_GIFTS)
            if span is None and stream is None:
                self.memory.reclaim(True, None)
                span = self._lend(size, stream, _NO_GIFTS)
            elif stream is not None and self.internal_dependencies:
                more = True
                while span is None and more:
                    more = self._wait_for_some(stream)
                    span = self._lend(size, stream, _NO_GIFTS)
                if span is None:
                    span = self._lend_from_others(size, stream)
        if span is None:
            raise self._exhausted(size)
        return span

    def _lend_from_others(self, size: int, stream: Stream) -> Span | None:
        """Take over chunks whose frees in other pools are pending. Only the stream waits."""
        wanted = self._placer.shortfall
        if self.reserved + self._placer.growth * self._slot >= self._limit + self._slot:
            return None
        others = []
        idle = 0
        for other in self.memory.pools.copy():
            if other is not self and other._slot == self._slot:
                others.append(other)
                idle += other._idle_chunks()
        if idle < wanted:
            return None
        gifts: list[Chunk] = []
        try:
            for other in others:
                more = other._idle_chunks() > 0
                while more and len(gifts) < wanted:
                    more = other._wait_for_some(stream)
                    other._give_away(stream, wanted, gifts)
            return self._lend(size, stream, gifts)
        finally:
            with self._lock:
                self._chunks.forget(gifts)

    def _idle_chunks(self) -> int:
        """How many chunks no live block touches."""
        touched = end = 0
        for span in self.blocks():
            first = span.address // self._slot
            touched -= first + 1 == end  # The block before ended in the same chunk.
            end = (span.address + span.length - 1) // self._slot + 1
            touched += end - first
        return self._chunks.reserved // self._slot - touched

    def _give_away(self, stream: Stream, wanted: int, gifts: list[Chunk]) -> None:
        """Fill up `gifts` with idle chunks that the stream may use."""
        with self._lock:
            self._layout.sweep(self._layout.opportunistic, True)
            spans: list[Span] = []
            self._layout.common.gather(self._slot, spans)
            self._layout.shelf_of(stream).gather(self._slot, spans)
            for span in spans:
                chunks = self._vacate(span, (wanted - len(gifts)) * self._slot)
                if chunks:
                    self._given.append((stream, stream.count, chunks))
                    gifts += [self._chunks.give_away(chunk) for chunk in chunks]

    def _wait_for_some(self, stream: Stream) -> bool:
        with self._lock:
            return self._layout.wait_for_some(stream)

    def _exhausted(self, size: int) -> OutOfMemoryError:
        if self.max_size and self.used + size > self.max_size:
            return OutOfMemoryError(
                f"{format_size(size)} would take the pool past its limit of "
                f"{format_size(self.max_size)}: {format_size(self.used)} is live and "
                f"{format_size(self.reserved)} is reserved. Free blocks, or raise the limit"
            )
        error: OutOfMemoryError = self.memory.exhausted(size)
        return error

    # Freeing

    def free(self, span: Span, stream: Stream | None) -> None:
        count = 0 if stream is None else stream.tick()
        for observer in OBSERVERS:
            observer.freed(span, stream, False)
        self._give_back(span, stream, count, None)

    def try_drop(self, span: Span, stream: Stream) -> bool:
        if self.destroyed or self._lock.claims or span.state != LIVE:
            return False
        count = stream.try_tick() if span.line is stream or not span.pending() else 0
        if not count:
            return False
        self.used -= span.size
        span.count = count
        if span.line is stream and self._layout.has_room(stream):
            self._layout.set_latest(span)  # It lets go of no object, so no other code can run.
            return True
        self._lock.acquire()
        try:
            span.line = stream
            self._layout.keep_recent(span)
        finally:
            self._lock.release()
        return True

    def drop(self, span: Span, stream: Stream, resource: Resource | None) -> None:
        uses: Any = None
        if resource is not None:
            last: Any = resource.last_line
            if resource.earlier is not None or (last is not stream and last is not None):
                uses = resource.uses()
        for observer in OBSERVERS:
            observer.freed(span, stream, True)
        self._give_back(span, stream, stream.tick_quietly(), uses)

    def _give_back(
        self, span: Span, stream: Stream | None, count: int, uses: dict[Stream, int] | None
    ) -> None:
        self._lock.acquire()
        try:
            if span.state != LIVE:
                raise InvalidValueError(f"the memory at {span.address:#x} is already free")
            self.used -= span.size
            if uses is None and (span.line is stream or not span.pending()):
                span.line = stream
                span.count = count
                self._layout.keep_recent(span)
            else:
                self._layout.keep_shared(span, stream, count, {} if uses is None else uses)
        finally:
            self._lock.release()
        if self.destroyed:
            self.trim(0)

    # Releasing

    def reclaim(self, wait: bool) -> None:
        """Release all idle memory, having first waited for its frees to execute if asked to."""
        if wait:
            with self._lock:
                self._layout.sweep(self._layout.opportunistic, True)
                stamps = [use for _, uses in self._layout.held for use in uses.items()]
                stamps += [(line, count) for line, count, _ in self._given]
                for shelf in self._layout.waiting:
                    assert shelf.line is not None
                    stamps.append((shelf.line, shelf.newest))
            for line, count in stamps:
                fence = line.fence_after(count)
                if fence is not None:
                    fence.wait()
        self.trim(0)

    def trim(self, keep: int) -> None:
        """Release finished idle chunks while more than `keep` bytes are reserved (POOL-11)."""
        chunks = self._chunks
        if self._has_excess(keep) or (self.destroyed and not self.used):
            with self._lock:
                self._forget_given()
                self._layout.sweep(True, False)
                spans: list[Span] = []
                self._layout.common.gather(self._slot, spans)
                for span in spans:
                    if chunks.reserved > keep:
                        chunks.release(self._vacate(span, chunks.reserved - keep))
                self._release_arenas()
        if self.destroyed and not self._arenas:
            self.memory.forget(self)

    def _has_excess(self, keep: int) -> bool:
        if self._chunks.reserved > keep and self._chunks.reserved >= self.used + self._slot:
            return True
        return len(self._given) + len(self._chunks.unwanted) > 0

    def _vacate(self, span: Span, size: int) -> list[Chunk]:
        """Take whole chunks from the end of an idle span, until they make up `size` bytes."""
        end = (span.address + span.length) // self._slot * self._slot
        start = (span.address + self._slot - 1) // self._slot * self._slot
        if start + size < end:
            start = (end - size) // self._slot * self._slot
        if start >= end:
            return []
        self._layout.vacate(self._layout.carve(span, start, end - start))
        self._demand = self.used
        self._wasteful = False
        return [self._chunks.mapped[slot] for slot in range(start, end, self._slot)]

    def _forget_given(self) -> None:
        self._chunks.forget([])
        for index in reversed(range(len(self._given))):
            stream, count, chunks = self._given[index]
            if stream.reached(count):
                del self._given[index]
                self._chunks.forget(chunks)

    def _release_arenas(self) -> None:
        """An empty pool that is still in use keeps one range of addresses."""
        if self._chunks.reserved or self._given or self._chunks.unwanted:
            return
        for arena in self._arenas[0 if self.destroyed else 1 :]:
            span = self._layout.span_at(arena.address)
            if span is not None and span.length == arena.size:
                self._layout.remove_range(span)
                self._arenas.remove(arena)
                addresses.remove(arena)
                addresses.unreserve(arena.address)

    def destroy(self) -> None:
        """End the pool without waiting. Its live blocks stay valid (POOL-3)."""
        with self._lock:
            self.destroyed = True
        self.trim(0)

    # Queries and access

    def block_at(self, address: int) -> Span | None:
        """The live block that holds an address."""
        self._lock.acquire()
        try:
            span = self._layout.span_at(address)
            if span is None or span.state != LIVE or address >= span.address + span.size:
                return None
            return span
        finally:
            self._lock.release()

    def blocks(self) -> list[Span]:
        """The live blocks."""
        found = []
        with self._lock:
            for arena in self._arenas:
                span = self._layout.span_at(arena.address)
                while span is not None:
                    if span.state == LIVE:
                        found.append(span)
                    span = span.after
        return found

    def physicals(self, address: int, size: int) -> tuple[int, list[Physical]]:
        """Where a live block starts in its first chunk, and the memory of all its chunks."""
        offset = address % self._slot
        slots = range(address - offset, address + size, self._slot)
        with self._lock:
            return offset, [self._chunks.mapped[slot].memory() for slot in slots]

    def set_access(self, device: Device, access: Access) -> None:
        """Set another device's access to present and future blocks (POOL-13)."""
        with self._lock:
            if access != self.access_of.get(device, Access.NONE):
                self._chunks.grant(device, access)
                if access:
                    self.access_of[device] = access
                else:
                    del self.access_of[device]


def release_excess(pools: list[MemoryPool]) -> None:
    """At a synchronization, release what the pools' thresholds do not keep (POOL-10)."""
    for pool in pools:
        if pool.destroyed or pool._has_excess(pool.threshold):
            break
    else:
        return
    for pool in pools[:]:
        pool.trim(0 if pool.destroyed else pool.threshold)
