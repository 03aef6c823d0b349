"""The stream-ordered pool: blocks carved from chunks, and reused as the clocks allow.

Locks: the pool's lock is held across driver calls, but never across a wait for the device or a
call into another pool. A stream's lock may be taken under it.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from anyhip.backend.seam import Access, Physical
from anyhip.base.clock import Resource
from anyhip.base.errors import InvalidValueError, OutOfMemoryError
from anyhip.base.lock import Lock
from anyhip.memory.pool import shortage
from anyhip.memory.pool.chunks import Chunk, Chunks
from anyhip.memory.pool.free_lists import ANY_STAMP, SpanTable
from anyhip.memory.pool.placement import Placer
from anyhip.memory.pool.spans import IDLE, LIVE, VACANT, FreeList, Span, SpanOwner, make_span
from anyhip.runtime.device import Device
from anyhip.runtime.hooks import HOOKS
from anyhip.runtime.hostcalls import on_queue_thread
from anyhip.runtime.observers import OBSERVERS
from anyhip.runtime.stream import Stream
from anyhip.space import addresses
from anyhip.space.allocation import Allocation, Kind

if TYPE_CHECKING:
    from anyhip.memory.device import DeviceMemory

KEEP_ALL = (1 << 64) - 1

_NO_CHUNKS: list[Chunk] = []
_ARENA = 64 << 30  # How many addresses a pool takes at a time.
# A new chunk costs less than moving an old one back and forth, so the pool grows freely until it
# reserves this much more than has ever been live.
_SLACK = 1 / 64
# If it has to grow while it wastes this share, and more than a few chunks, it starts to close holes
# with blocks of up to `_FILLER_CHUNKS` chunks, whenever the live bytes are near their peak.
_WASTE_SHARE, _FEW_CHUNKS, _FILLER_CHUNKS, _NEAR_PEAK = 1 / 96, 8, 12, 7 / 8
# Regrouping costs moves for a round or two, so it starts after this many moves for each chunk.
_MOVES_BEFORE_REGROUPING = 1.5


class Arena(Allocation):
    """A range of a pool's addresses, as the address space knows it."""

    def __init__(self, pool: MemoryPool, address: int, size: int) -> None:
        Allocation.__init__(self, address, size, Kind.DEVICE, pool.device)
        self.pool = pool

    def at(self, address: int) -> Allocation | None:
        return self.pool.block_at(address)


class MemoryPool(SpanOwner):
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
        self._limit = min(max_size or KEEP_ALL, memory.budget.limit)
        self._slot = chunk
        # Under the checker a gap follows each block, so that an overrun hits no other.
        self._gaps = bool(HOOKS.pool_gap) and not max_size
        self._high_water = 0  # The most that was live since memory was last released.
        self._low_water = 0  # The least that was live since `_high_water` last rose.
        self._regroup_level = 0  # With less live than this, idle chunks return to their origins.
        self._wasteful = False  # Whether it closes holes; see `_WASTE_SHARE`.
        self._lock = Lock()
        self._table = SpanTable(chunk)
        self._chunks = Chunks(memory.budget, chunk, self.access_of)
        self._placer = Placer(self._table, self._chunks)
        self._arenas: list[Arena] = []
        # Chunks that other pools took over. They stay mapped here until the taker's stream has
        # reached the count, since work before that still uses these addresses.
        self._donations: list[tuple[Stream, int, list[Chunk]]] = []

    @property
    def reserved(self) -> int:
        return self._chunks.reserved

    @property
    def chunk_size(self) -> int:
        return self._slot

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
        return self._table.opportunistic

    @opportunistic.setter
    def opportunistic(self, allowed: bool) -> None:
        self._table.opportunistic = allowed

    # Allocating

    def allocate(self, size: int, stream: Stream | None) -> Allocation:
        """A block of at least one byte for the stream's later work. With None, for anyone."""
        if size > self._limit:
            raise shortage.exhausted(self, size)
        if stream is not None and not stream.is_plain():
            if stream.capture is not None:
                allocation: Allocation = stream.capture.allocate(stream, self, size)
                return allocation
            stream.tick()
        span = self.try_allocate(size, stream, _NO_CHUNKS)
        if span is None:
            span = shortage.allocate(self, size, stream)
        for observer in OBSERVERS:
            observer.allocated(span, stream)
        return span

    def allocate_again(self, size: int, stream: Stream) -> Span | None:
        """A short cut to `allocate`, for a request that repeats the pool's latest free.

        Compiled, it holds the GIL throughout, so the lock need only be free.
        """
        span = self._table.latest
        if span is None or span.size != size or self._table.last_list.recent is not span:
            return None
        if self._lock.claims or self.destroyed or self.used + size > self._limit:
            return None
        if not (stream.is_plain() and (span.stream is stream or self._adopts(span, stream))):
            return None
        self._table.last_list.recent = None
        self._table.latest = None
        self._hand_out(span, size)
        return span

    def _adopts(self, span: Span, stream: Stream) -> bool:
        """Whether another stream's latest free is the first choice for this one."""
        own = self._table.by_stream.get(stream)
        if own is None or span.pending() or not self._table.opportunistic:
            return False
        return own.recent is None and own.recent_length != span.length

    def try_allocate(self, size: int, stream: Stream | None, donated: list[Chunk]) -> Span | None:
        """A block, or None if there is no room. Donated chunks that it uses leave the list."""
        length = size
        if self._gaps and size & 0xFFFFF:  # Whole MiB still pack into chunks as they would.
            length += HOOKS.pool_gap
        length = (length + 511) & ~511  # So a texture can start at any block.
        self._lock.acquire()
        try:
            if self.destroyed:
                raise InvalidValueError("the pool was destroyed")
            if self.used + size > self._limit:
                return None
            free_list = self._table.last_list
            if free_list.stream is not stream:
                free_list = self._table.list_of(stream)
            span = free_list.recent
            if span is not None and span.length == length:
                self._table.take_recent(free_list)
            else:
                span = self._reuse(length, free_list)
                if span is None:
                    span = self._grow(length, free_list, donated)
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
        self._high_water = max(self._high_water, self.used)
        self.reserved_peak = max(self.reserved_peak, self._chunks.reserved)

    def _reuse(self, length: int, free_list: FreeList) -> Span | None:
        """Try the streams' latest frees, and then the best fit (POOL-6 to POOL-8)."""
        table = self._table
        stream = free_list.stream
        if table.unwatched:
            table.watch(self._high_water)
        if table.crowded():
            table.sweep(table.opportunistic, False)
            free_list = table.list_of(stream)
        if free_list.recent_length == length:
            free_list.recent_length = 0
            address = free_list.recent_address
            span = table.span_at(address)
            if (
                span is not None
                and span.state == IDLE
                and address + length <= span.address + span.length
                and self._placer.usable(span, stream)
            ):
                return table.carve(span, address, length)
        table.settle_recent(free_list)
        span = self._placer.others_recent(length, stream)
        if span is not None:
            holder = table.common if span.stream is None else table.by_stream[span.stream]
            return table.take_recent(holder)
        self._low_water = min(self._low_water, self.used)
        if self.used < self._regroup_level:
            self._regroup_level = 0
            self._placer.regroup()
        return self._best_fit(length, free_list)

    def _best_fit(self, length: int, free_list: FreeList) -> Span | None:
        span = self._table.common.fit(length, ANY_STAMP)
        if free_list.bytes and free_list.stream is not None:
            own = free_list.fit(length, ANY_STAMP)
            if own is not None and (span is None or own.length <= span.length):
                span = own
        if span is None:
            return None
        if self._wasteful and self._slot <= length <= _FILLER_CHUNKS * self._slot:
            tighter = self._fill_hole(span, length, free_list.stream)
            if tighter is not None:
                return tighter
        return self._table.carve(span, span.address, length)

    def _fill_hole(self, idle: Span, length: int, stream: Stream | None) -> Span | None:
        """Put the block into a tighter hole than `idle`, even if chunks must move there.

        Each hole between live blocks wastes the rest of the chunks at its two ends.
        """
        if self.used < self._high_water * _NEAR_PEAK:
            return None
        if not self._placer.search_tighter(idle, length, stream):
            return None
        try:
            return self._placer.build(0, self._chunks.reserved, _NO_CHUNKS)
        except OutOfMemoryError:
            return None

    def _grow(self, length: int, free_list: FreeList, donated: list[Chunk]) -> Span | None:
        """Look at all the streams' free spans, then move or create chunks."""
        table = self._table
        stream = free_list.stream
        table.sweep(table.opportunistic, True)
        span = self._best_fit(length, free_list)
        if span is not None:
            return span
        if stream is not None and self._placer.follow_events:
            for other in table.waiting:
                assert other.stream is not None
                span = other.fit(length, stream.clock.get(other.stream, 0))
                if span is not None:
                    return table.carve(span, span.address, length)
        before = self._chunks.reserved
        self._plan_regrouping(self.used + length)
        try:
            if len(self._chunks.mapped) > 2 * self.memory.most_chunks:
                self._unmap_vacant()
            chosen = bool(donated) and self._placer.reopen(length, stream)
            if not (chosen or self._placer.search(length, stream)):
                self._add_arena(length)
                self._placer.search(length, stream)
            wanted = (
                self._high_water * (1 + self.slack) if self._high_water > self.used + length else 0
            )
            span = self._placer.build(int(wanted), self._limit + self._slot - 1, donated)
        except OutOfMemoryError:
            self._release_arenas()
            return None
        if self._chunks.reserved > max(before, wanted):
            waste = self._chunks.reserved - self.used - length
            self._wasteful = waste > max(self._high_water * _WASTE_SHARE, _FEW_CHUNKS * self._slot)
        return span

    def _plan_regrouping(self, live: int) -> None:
        """Chunks are about to move. If they often do, regroup them when little is next live.

        For a workload that repeats, that is between two rounds.
        """
        if live > self._high_water:
            self._low_water = live
        level = self._low_water + (max(self._high_water, self._low_water) - self._low_water) // 32
        if (
            self.used > level
            and self._chunks.moves * self._slot > _MOVES_BEFORE_REGROUPING * self.reserved
        ):
            self._regroup_level = level

    def _add_arena(self, length: int) -> None:
        # One slot is left over, which keeps runs of slots from crossing into another reservation.
        wanted = max(2 * length, min(4 * self._limit, _ARENA)) + self._slot
        reserve = partial(
            addresses.reserve_ahead, [self.device.backend], length + self._slot, wanted, self._slot
        )
        try:
            address, size = reserve()
        except OutOfMemoryError:
            self._release_idle(0)
            address, size = reserve()
        size -= self._slot
        self._table.add_range(make_span(self, self.device, Kind.DEVICE, address, size))
        self._arenas.append(Arena(self, address, size))
        addresses.add(self._arenas[-1])

    # What `shortage` needs

    def admits(self, size: int) -> bool:
        """Whether the pool's limit leaves room for so many more live bytes."""
        return self.used + size <= self._limit

    def shortfall(self) -> int | None:
        """How many chunks the last failed allocation lacked. None if the limit forbids them."""
        if self.reserved + self._placer.growth * self._slot >= self._limit + self._slot:
            return None
        return self._placer.shortfall

    def discard(self, donated: list[Chunk]) -> None:
        """Let go of donated chunks that no allocation took."""
        with self._lock:
            self._chunks.forget(donated)

    def idle_chunks(self) -> int:
        """How many chunks no live block touches."""
        touched = end = 0
        for span in self.blocks():
            first = span.address // self._slot
            touched -= first + 1 == end  # The block before ended in the same chunk.
            end = (span.address + span.length - 1) // self._slot + 1
            touched += end - first
        return self._chunks.reserved // self._slot - touched

    def donate(self, stream: Stream, wanted: int, donated: list[Chunk]) -> None:
        """Fill up `donated` with idle chunks that the stream may use."""
        with self._lock:
            self._table.sweep(self._table.opportunistic, True)
            spans: list[Span] = []
            self._table.common.gather(self._slot, spans)
            self._table.list_of(stream).gather(self._slot, spans)
            for span in spans:
                chunks = self._vacate(span, (wanted - len(donated)) * self._slot)
                if chunks:
                    self._donations.append((stream, stream.count, chunks))
                    donated += [self._chunks.donate(chunk) for chunk in chunks]

    def wait_for_some(self, stream: Stream) -> bool:
        """Make the stream wait for some pending frees. False if there are none left."""
        with self._lock:
            return self._table.wait_for_some(stream)

    # Freeing

    def free(self, span: Span, stream: Stream | None) -> None:
        count = 0 if stream is None else stream.tick()
        for observer in OBSERVERS:
            observer.freed(span, stream, False)
        self._give_back(span, stream, count, None)

    def try_drop(self, span: Span, stream: Stream) -> bool:
        if self.destroyed or self._lock.claims or span.state != LIVE:
            return False
        count = stream.try_tick() if span.stream is stream or not span.pending() else 0
        if not count:
            return False
        self.used -= span.size
        span.count = count
        if span.stream is stream and self._table.has_room(stream):
            self._table.set_latest(span)  # It lets go of no object, so no other code can run.
            return True
        self._lock.acquire()
        try:
            span.stream = stream
            self._table.keep_recent(span)
        finally:
            self._lock.release()
        return True

    def drop(self, span: Span, stream: Stream, resource: Resource | None) -> None:
        uses: Any = None
        if resource is not None:
            last: Any = resource.last_timeline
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
            if uses is None and (span.stream is stream or not span.pending()):
                span.stream = stream
                span.count = count
                self._table.keep_recent(span)
            else:
                self._table.keep_shared(span, stream, count, {} if uses is None else uses)
        finally:
            self._lock.release()
        if self.destroyed:
            self.trim(0)

    # Releasing

    def reclaim(self, wait: bool) -> None:
        """Release all idle memory, having first waited for its frees to execute if asked to."""
        if wait and not on_queue_thread():
            with self._lock:
                self._table.sweep(self._table.opportunistic, True)
                stamps = [use for _, uses in self._table.held for use in uses.items()]
                stamps += [(user, count) for user, count, _ in self._donations]
                for free_list in self._table.waiting:
                    assert free_list.stream is not None
                    stamps.append((free_list.stream, free_list.newest))
            for user, count in stamps:
                fence = user.fence_after(count)
                if fence is not None:
                    fence.wait()
        self.trim(0)

    def trim(self, keep: int) -> None:
        """Release finished idle chunks while more than `keep` bytes are reserved (POOL-11)."""
        if self._has_excess(keep) or (self.destroyed and not self.used):
            with self._lock:
                self._release_idle(keep)
        if self.destroyed and not self._arenas:
            self.memory.forget(self)

    def _release_idle(self, keep: int) -> None:
        chunks = self._chunks
        self._forget_donations()
        self._table.sweep(True, False)
        spans: list[Span] = []
        self._table.common.gather(self._slot, spans)
        for span in spans:
            if chunks.reserved > keep:
                chunks.release(self._vacate(span, chunks.reserved - keep))
        self._release_arenas()

    def _has_excess(self, keep: int) -> bool:
        if self._chunks.reserved > keep and self._chunks.reserved >= self.used + self._slot:
            return True
        return len(self._donations) + len(self._chunks.unwanted) > 0

    def _vacate(self, span: Span, size: int) -> list[Chunk]:
        """Take whole chunks from the end of an idle span, until they make up `size` bytes."""
        end = (span.address + span.length) // self._slot * self._slot
        start = (span.address + self._slot - 1) // self._slot * self._slot
        if start + size < end:
            start = (end - size) // self._slot * self._slot
        if start >= end:
            return []
        self._table.vacate(self._table.carve(span, start, end - start))
        self._high_water = self.used
        self._wasteful = False
        return [self._chunks.mapped[slot] for slot in range(start, end, self._slot)]

    def _forget_donations(self) -> None:
        self._chunks.forget([])
        for index in reversed(range(len(self._donations))):
            stream, count, chunks = self._donations[index]
            if stream.reached(count):
                del self._donations[index]
                self._chunks.forget(chunks)

    def _release_arenas(self) -> None:
        """Give back the ranges of addresses that hold no chunk.

        A pool that is still in use keeps its first, unless addresses are scarce.
        """
        if self._donations or self._chunks.unwanted:
            return
        for arena in self._arenas[0 if self.destroyed or addresses.limit() else 1 :]:
            span = self._table.span_at(arena.address)
            if span is not None and span.state == VACANT and span.length == arena.size:
                self._chunks.unmap_old(span.address, span.length)
                self._table.remove_range(span)
                self._arenas.remove(arena)
                addresses.remove(arena)
                addresses.unreserve(arena.address)

    def _unmap_vacant(self) -> None:
        """Drop the mappings that chunks have left behind, before the process has too many."""
        spans: list[Span] = []
        self._table.vacant.gather(0, spans)
        for span in spans:
            self._chunks.unmap_old(span.address, span.length)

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
            span = self._table.span_at(address)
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
                span = self._table.span_at(arena.address)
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
