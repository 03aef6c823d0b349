"""Which free memory a stream may have, and making room where no idle span will do (POOL-15).

Such a block goes where idle spans and vacant slots adjoin, at the place that needs the fewest
driver calls. Its vacant slots get idle chunks from elsewhere, or new ones.
"""

from __future__ import annotations

from typing import Any

from anyhip.base.errors import OutOfMemoryError
from anyhip.memory.pool.chunks import Chunk, Chunks
from anyhip.memory.pool.free_lists import SpanTable
from anyhip.memory.pool.spans import HELD, IDLE, VACANT, Span
from anyhip.runtime.stream import Stream
from anyhip.space.mapping import runs

# The costs of filling a vacant slot. _RETURN: the chunk that is still mapped there is idle, so no
# driver call is needed. _MAP: another must be mapped; a slot that was never used costs the same, or
# old mappings would spread over all addresses. _EVICT: the slot is also the origin of its old
# chunk, which `regroup` could then no longer send back.
_RETURN, _MAP, _EVICT = 1, 16, 64
_RECENTS_SCANNED = 16
_HOLES = 32  # How many holes `search_tighter` compares.


class Placer:
    """A search chooses a place, and `build` then fills it. The pool's lock guards both."""

    def __init__(self, table: SpanTable, chunks: Chunks) -> None:
        self.follow_events = True
        # How many chunks the last `build` that failed had to add, and how many it could not get.
        self.growth = self.shortfall = 0
        self._table = table
        self._chunks = chunks
        self._slot = chunks.size
        # The search in progress.
        self._search_id = 0
        self._stream: Stream | None = None
        self._length = 0
        self._idle: list[Chunk] = []
        self._address = self._cost = self._room = 0

    def usable(self, span: Span, stream: Stream | None) -> bool:
        """Whether the stream's next command may touch a free span without any wait."""
        user = span.stream
        if user is None or user is stream:
            return True
        if self._table.opportunistic and not span.pending():
            return True
        if self.follow_events and stream is not None and stream.follows(user, span.count):
            return True
        return self._table.opportunistic and user.reached(span.count)

    def others_recent(self, length: int, stream: Stream | None) -> Span | None:
        """Another stream's latest free of this length, if the stream may have it."""
        span = self._table.latest
        if span is not None and span.length == length and self.usable(span, stream):
            return span
        span = self._table.recents.newest_near(length)
        for _ in range(_RECENTS_SCANNED):
            if span is None or (span.length == length and self.usable(span, stream)):
                return span
            span = span.older
        if stream is not None and len(stream.clock) <= _RECENTS_SCANNED:
            users: Any = stream.clock
            for user in users:
                free_list = self._table.by_stream.get(user)
                span = None if free_list is None else free_list.recent
                if span is not None and span.length == length and self.usable(span, stream):
                    return span
        return None

    def search(self, length: int, stream: Stream | None) -> bool:
        """Choose a place for `build`. False if the pool needs more addresses first."""
        self._stream = stream
        self._length = length
        self._address = 0
        spans = self._mark_idle_chunks()
        self._table.vacant.gather(0, spans)
        for span in spans:
            if span.search_id != self._search_id and self._open(span):
                self._search_around(span)
        return self._address != 0

    def reopen(self, length: int, stream: Stream | None) -> bool:
        """Choose the last place again, if it is still free. Another could need more chunks."""
        self._stream = stream
        span = self._table.span_at(self._address) if length == self._length else None
        if span is None or not self._open(span) or _end(self._last(span)) < self._address + length:
            return False
        self._mark_idle_chunks()
        return span.state != VACANT or not self._address % self._slot

    def search_tighter(self, idle: Span, length: int, stream: Stream | None) -> bool:
        """Choose, for `build`, a hole with vacant slots that fits better than the idle span."""
        self._stream = stream
        self._length = length
        self._address = 0
        self._room = _end(self._last(idle)) - self._first(idle).address
        spans: list[Span] = []
        self._table.vacant.gather(max(length, 2 * self._slot) - 2 * self._slot, spans, _HOLES)
        for span in spans:
            start = self._first(span).address
            room = _end(self._last(span)) - start
            if length <= room < self._room:
                self._address = start
                self._room = room
        if self._address:
            self._mark_idle_chunks()
        return self._address != 0

    def _mark_idle_chunks(self) -> list[Span]:
        """Note the chunks that may move, and return the spans that may hold whole chunks."""
        self._search_id += 1
        spans = self._long_spans()
        self._idle = []
        for span in spans:
            if self.usable(span, self._stream):
                self._idle += self._chunks_in(span)
        for chunk in self._idle:
            chunk.search_id = self._search_id
        return spans

    def _long_spans(self) -> list[Span]:
        spans: list[Span] = []
        self._table.common.gather(self._slot, spans)
        for free_list in self._table.waiting:
            if free_list.bytes >= self._slot:
                free_list.gather(self._slot, spans)
        return spans

    def _chunks_in(self, span: Span) -> list[Chunk]:
        found = []
        slot = _end(span) // self._slot * self._slot - self._slot
        while slot >= span.address:
            found.append(self._chunks.mapped[slot])
            slot -= self._slot
        return found

    def _open(self, span: Span) -> bool:
        return span.state == VACANT or (span.state == IDLE and self.usable(span, self._stream))

    def _first(self, span: Span) -> Span:
        """The ends of the hole around a span: the run of neighbours that the stream may have."""
        while span.before is not None and self._open(span.before):
            span = span.before
        return span

    def _last(self, span: Span) -> Span:
        while span.after is not None and self._open(span.after):
            span = span.after
        return span

    def _search_around(self, inside: Span) -> None:
        first = self._first(inside)
        start = first.address
        end = _end(self._last(inside))
        span: Span | None = first
        while span is not None and span.address < end:
            span.search_id = self._search_id
            if span.address + self._length <= end:
                self._consider(span, end - start)
            span = span.after

    def _consider(self, first: Span, room: int) -> None:
        address = first.address
        end = address + self._length
        cost = 0
        span: Span | None = first
        while span is not None and span.address < end:
            if span.state == VACANT:
                slot = span.address
                while slot < min(span.address + span.length, end):
                    chunk = self._chunks.mapped.get(slot)
                    if chunk is not None and self._movable(chunk, address):
                        cost += _RETURN
                    else:
                        cost += _EVICT if chunk is not None and chunk.origin == slot else _MAP
                    if self._address and cost > self._cost:
                        return
                    slot += self._slot
            span = span.after
        if not self._address or cost < self._cost or (cost == self._cost and room < self._room):
            self._address = address
            self._cost = cost
            self._room = room

    def _movable(self, chunk: Chunk, address: int) -> bool:
        """Whether a chunk is idle, and no part of a block that would start at the address."""
        outside = chunk.home + self._slot <= address or chunk.home >= address + self._length
        return chunk.search_id == self._search_id and outside

    def build(self, wanted: int, allowed: int, donated: list[Chunk]) -> Span:
        """Put memory under the chosen place and return its span. A failure changes nothing.

        New chunks are preferred while fewer than `wanted` bytes are reserved, and are the last
        resort up to `allowed`. Before all come `donated`, other pools' chunks that the stream has
        waited for; those that it takes leave the list.
        """
        chunks = self._chunks
        moving: list[Chunk] = []
        homes: list[int] = []
        empty: list[int] = []
        for slot in self._vacant_slots():
            chunk = chunks.mapped.get(slot)
            if chunk is not None and self._movable(chunk, self._address):
                chunk.search_id = 0
                moving.append(chunk)
                homes.append(slot)
            else:
                empty.append(slot)
        created: list[Chunk] = []
        if empty:
            spare = [chunk for chunk in self._idle if self._movable(chunk, self._address)]
            try:
                while donated and len(created) < len(empty):
                    created.append(chunks.accept(donated.pop()))
                optional = min((wanted - chunks.reserved) // self._slot, len(empty))
                self._create(created, len(empty) - len(spare), optional, allowed)
                spare = spare[: len(empty) - len(created)]
                spare.sort(key=_home)
                chunks.map_at(empty, spare + created)
            except BaseException:
                chunks.release(created)
                raise
            chunks.moves += len(spare)
            moving += spare
        self._move_out(moving)
        for chunk, slot in zip(moving + created, homes + empty, strict=True):
            chunk.home = slot
            chunk.origin = chunk.origin or slot
        self._idle = []
        return self._join()

    def regroup(self) -> None:
        """Move idle chunks back to their origins, which takes no driver call.

        A workload that repeats then starts each round alike, and finds its old mappings. Without
        this, each round would scatter the chunks further.
        """
        groups = [(span.stream, span.count, self._displaced(span)) for span in self._long_spans()]
        for user, count, displaced in groups:
            self._move_out(displaced)
            for chunk in displaced:
                chunk.home = chunk.origin
            for address, size in runs([chunk.home for chunk in displaced], self._slot):
                span = self._take(address, address + size)
                span.stream, span.count = user, count
                self._table.make_idle(span)

    def _displaced(self, idle: Span) -> list[Chunk]:
        """The span's chunks that are away from their origins, and free to return."""
        displaced = []
        for chunk in self._chunks_in(idle):
            if chunk.origin == chunk.home:
                continue
            if self._chunks.mapped.get(chunk.origin) is not chunk:
                chunk.origin = chunk.home
            elif (span := self._table.span_at(chunk.origin)) is not None and span.state == VACANT:
                displaced.append(chunk)
        return displaced

    def _vacant_slots(self) -> list[int]:
        end = self._address + self._length
        slots: list[int] = []
        span = self._table.span_at(self._address)
        while span is not None and span.address < end:
            if span.state == VACANT:
                slots += range(max(span.address, self._address), min(_end(span), end), self._slot)
            span = span.after
        return slots

    def _create(self, made: list[Chunk], needed: int, optional: int, allowed: int) -> None:
        chunks = self._chunks
        budget = chunks.budget
        room = min(allowed - chunks.reserved, budget.limit - budget.committed) // self._slot
        self.growth = needed
        self.shortfall = needed - len(made) - room
        if self.shortfall > 0:
            raise OutOfMemoryError("no room for more chunks")
        try:
            for _ in range(min(max(needed, optional) - len(made), room)):
                made.append(chunks.create())
        except OutOfMemoryError:
            self.shortfall = needed - len(made)
            if self.shortfall > 0:
                raise

    def _move_out(self, moving: list[Chunk]) -> None:
        for address, size in runs([chunk.home for chunk in moving], self._slot):
            end = address + size
            while address < end:
                span = self._table.span_at(address)
                assert span is not None
                span = self._table.carve(
                    span, address, min(span.address + span.length, end) - address
                )
                address += span.length
                self._table.vacate(span)

    def _join(self) -> Span:
        """Make one span of the chosen place, and make idle what its new chunks have left over."""
        table = self._table
        end = self._address + self._length
        block = self._take(self._address, end)
        while block.address + block.length < end:
            table.absorb(block, self._take(block.address + block.length, end))
        # The stream follows all the work that these bytes had, so its own stamp covers them.
        stream = self._stream
        block.stream = stream
        block.count = 0 if stream is None else stream.count
        if block.length > self._length:
            table.make_idle(table.split(block, self._length))
        return block

    def _take(self, address: int, end: int) -> Span:
        span = self._table.span_at(address)
        assert span is not None
        if span.state == VACANT:
            end = (end + self._slot - 1) // self._slot * self._slot
        span = self._table.carve(span, address, min(span.address + span.length, end) - address)
        span.state = HELD
        return span


def _end(span: Span) -> int:
    return span.address + span.length


def _home(chunk: Chunk) -> int:
    return chunk.home
