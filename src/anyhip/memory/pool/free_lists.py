"""A pool's spans in address order: splitting, merging, and which stream may have which.

Idle spans lie on the shelf of the stream whose stamp they carry, and move to the common shelf once
that work has finished. The pool's lock guards all of it.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right

from anyhip.memory.pool.spans import HELD, IDLE, LEAVING, RECENT, VACANT, Shelf, Span, make_span
from anyhip.runtime.stream import Stream

ANY_STAMP = (1 << 63) - 1

_STRIDE = 8  # A lookup leaves a landmark after walking this many spans.
_LEAST_WATCHED = 32 << 20


class Layout:
    def __init__(self, slot: int) -> None:
        self._slot = slot
        self.opportunistic = True
        self.common = Shelf(None)
        # Every stream's latest free. The latest of all stays out of the bins, which saves one
        # stream the cost of them.
        self.recents = Shelf(None)
        self.latest: Span | None = None
        self.vacant = Shelf(None)
        self.shelves: dict[Stream, Shelf] = {}
        self.waiting: list[Shelf] = []  # The streams' shelves that may hold something.
        self.held: list[tuple[Span, dict[Stream, int]]] = []
        # A stream learns of progress only at points where it was asked. So it is asked now and then
        # as frees gather, or others could not use them until its latest work has finished too.
        self.unwatched: dict[Shelf, None] = {}
        self.watch_step = _LEAST_WATCHED
        self._leaving: list[Span] = []
        self.last_shelf = self.common
        self._shelf_limit = 16
        # Some spans, sorted, from which lookups walk. Allocating and freeing add none.
        self._starts: list[int] = []
        self._landmarks: list[Span] = []

    # Addresses

    def add_range(self, span: Span) -> None:
        self._add_landmark(span)
        self.vacate(span)

    def remove_range(self, span: Span) -> None:
        self.unshelve(span)
        self._remove_landmark(span)

    def span_at(self, address: int) -> Span | None:
        index = bisect_right(self._starts, address)
        span = self._landmarks[index - 1] if index else None
        steps = 0
        while span is not None and span.address + span.length <= address:
            if steps == _STRIDE:
                self._add_landmark(span)
                steps = 0
            span = span.after
            steps += 1
        return span

    def _add_landmark(self, span: Span) -> None:
        index = bisect_left(self._starts, span.address)
        self._starts.insert(index, span.address)
        self._landmarks.insert(index, span)
        span.is_landmark = True

    def _remove_landmark(self, span: Span) -> None:
        index = bisect_left(self._starts, span.address)
        del self._starts[index]
        del self._landmarks[index]

    def split(self, span: Span, length: int) -> Span:
        """Shorten a span that is on no shelf, and return the rest, with its state and stamp."""
        rest = make_span(
            span.pool, span.device, span.kind, span.address + length, span.length - length
        )
        rest.state = span.state
        rest.line = span.line
        rest.count = span.count
        rest.before = span
        rest.after = span.after
        if span.after is not None:
            span.after.before = rest
        span.after = rest
        span.length = length
        return rest

    def absorb(self, span: Span, following: Span) -> None:
        """Extend a span over the next. Neither is on a shelf, and the stamp is left as it is."""
        span.length += following.length
        span.after = following.after
        if span.after is not None:
            span.after.before = span
        following.before = None
        following.after = None
        if following.is_landmark:
            self._remove_landmark(following)

    def carve(self, span: Span, address: int, length: int) -> Span:
        """Take a part of an idle or vacant span. The rest goes back on its shelf, unmerged."""
        shelf = span.shelf
        assert shelf is not None
        shelf.remove(span)
        if address > span.address:
            front = span
            span = self.split(front, address - front.address)
            shelf.add(front)
        if length < span.length:
            shelf.add(self.split(span, length))
        return span

    # Shelves

    def shelf_of(self, stream: Stream | None) -> Shelf:
        """It stays at hand as `last_shelf`, which the usual paths try first."""
        shelf = self.common if stream is None else self.shelves.get(stream)
        if shelf is None:
            assert stream is not None
            shelf = self.shelves[stream] = Shelf(stream)
        self.last_shelf = shelf
        return shelf

    def unshelve(self, span: Span) -> None:
        if span.shelf is not None:
            span.shelf.remove(span)

    def keep_recent(self, span: Span) -> None:
        """Keep a span that was just freed and stamped as its stream's latest."""
        shelf = self.last_shelf
        if shelf.line is not span.line:
            shelf = self.shelf_of(span.line)
        if shelf.recent is not None:
            self.settle_recent(shelf)
            self.last_shelf = shelf
        if self.latest is not None:
            self.recents.add(self.latest)
        self.set_latest(span)

    def has_room(self, stream: Stream) -> bool:
        """Whether `set_latest` is all that `keep_recent` would do for the stream."""
        is_at_hand = self.last_shelf.line is stream
        return is_at_hand and self.latest is None and self.last_shelf.recent is None

    def set_latest(self, span: Span) -> None:
        shelf = self.last_shelf
        shelf.recent = span
        shelf.recent_length = 0
        span.state = RECENT
        self.latest = span
        if span.count > shelf.newest:
            shelf.newest = span.count
        if span.pending():
            shelf.unwatched += span.length
            if shelf.unwatched >= self.watch_step:
                shelf.unwatched = 0
                self.unwatched[shelf] = None
        if not shelf.is_waiting:
            self._enlist(shelf, span.count)

    def keep_shared(
        self, span: Span, stream: Stream | None, count: int, uses: dict[Stream, int]
    ) -> None:
        """Stamp a block that several streams have used, or hold it until one stamp covers all."""
        if span.line is not None:
            uses[span.line] = max(uses.get(span.line, 0), span.count)
        if stream is not None:
            uses[stream] = count
        for line in list(uses):
            covered = stream is not None and stream.follows(line, uses[line])
            if line is not stream and (covered or line.reached(uses[line])):
                del uses[line]
        if len(uses) > 1 and stream is not None and stream.reached(count):
            del uses[stream]
        if len(uses) > 1:
            span.state = HELD
            self.held.append((span, uses))
        else:
            span.line, span.count = uses.popitem() if uses else (None, 0)
            self.keep_recent(span)

    def take_recent(self, shelf: Shelf) -> Span:
        span = shelf.recent
        assert span is not None
        shelf.recent = None
        if span is self.latest:
            self.latest = None
        else:
            self.recents.remove(span)
        return span

    def settle_recent(self, shelf: Shelf) -> None:
        """Let a shelf's latest free merge with its neighbours."""
        if shelf.recent is not None:
            span = self.take_recent(shelf)
            shelf.recent_address = span.address
            shelf.recent_length = span.length
            self.shelve(span)

    def shelve(self, span: Span) -> None:
        """Make a stamped span idle, merged with the neighbours that one stamp can cover."""
        span.state = IDLE
        if self.opportunistic and not span.pending():
            span.line = None
            span.count = 0
        other = span.before
        if other is not None and self._mergeable(span, other):
            self.unshelve(other)
            self._merge(other, span)
            span = other
        other = span.after
        if other is not None and self._mergeable(span, other):
            self.unshelve(other)
            self._merge(span, other)
        if span.line is None:
            self.common.add(span)
        else:
            shelf = self.last_shelf
            if shelf.line is not span.line:
                shelf = self.shelf_of(span.line)
            shelf.add(span)
            self._enlist(shelf, span.count)

    def _mergeable(self, span: Span, other: Span) -> bool:
        if other.state != IDLE:
            return False
        if span.line is not other.line and span.line is not None and other.line is not None:
            return False
        # A chunk that anyone could use, or the pool release, must not take on a pending stamp.
        if span.pending() == other.pending():
            return True
        return (other.length if span.pending() else span.length) < self._slot

    def _merge(self, span: Span, following: Span) -> None:
        if following.count > span.count or span.line is None:
            span.line = following.line
            span.count = following.count
        self.absorb(span, following)

    def _enlist(self, shelf: Shelf, count: int) -> None:
        if count > shelf.newest:
            shelf.newest = count
        if count <= shelf.swept:
            shelf.swept = -1
        if not shelf.is_waiting and shelf.line is not None:
            shelf.is_waiting = True
            self.waiting.append(shelf)

    def vacate(self, span: Span) -> None:
        """The span's slots have lost their chunks. They can get others once its stamp passes."""
        if span.pending():
            span.state = LEAVING
            self._leaving.append(span)
            return
        span.state = VACANT
        span.line = None
        span.count = 0
        other = span.before
        if other is not None and other.state == VACANT:
            self.unshelve(other)
            self.absorb(other, span)
            span = other
        other = span.after
        if other is not None and other.state == VACANT:
            self.unshelve(other)
            self.absorb(span, other)
        self.vacant.add(span)

    # Progress

    def watch(self, demand: int) -> None:
        """Ask the streams on which many frees have gathered."""
        while self.unwatched:
            shelf = self.unwatched.popitem()[0]
            if shelf.line is not None:
                shelf.line.reached(shelf.newest)
        self.watch_step = max(demand // 64, _LEAST_WATCHED)

    def crowded(self) -> bool:
        """Whether so many streams have come and gone that `sweep` should forget some."""
        return len(self.shelves) > self._shelf_limit

    def sweep(self, share: bool, short_of_room: bool) -> None:
        """Ask how far the streams are, and merge what is free.

        `share` makes finished spans everyone's. If the pool is short of room, even latest frees
        that are pending merge.
        """
        if self.held:
            self._sweep_held()
        self.settle_recent(self.common)
        for shelf in self.waiting:  # Shelving may append to it.
            self._sweep_shelf(shelf, share, short_of_room)
        waiting = self.waiting
        self.waiting = []
        for shelf in waiting:
            if shelf.bytes or shelf.recent is not None:
                self.waiting.append(shelf)
            else:
                shelf.is_waiting = False
        if self._leaving:
            leaving = self._leaving
            self._leaving = []
            for span in leaving:
                assert span.line is not None
                span.line.reached(span.count)
                self.vacate(span)
        if self.crowded():
            self._forget_streams()

    def _sweep_held(self) -> None:
        held = self.held
        self.held = []
        for span, uses in held:
            for line in list(uses):
                if len(uses) > 1 and line.reached(uses[line]):
                    del uses[line]
            if len(uses) > 1:
                self.held.append((span, uses))
            else:
                span.line, span.count = uses.popitem()
                self.shelve(span)

    def _sweep_shelf(self, shelf: Shelf, share: bool, short_of_room: bool) -> None:
        line = shelf.line
        assert line is not None
        if line.reached(shelf.newest) or short_of_room:
            self.settle_recent(shelf)
        if (share or line.destroyed) and shelf.bytes and shelf.swept < line.finished:
            shelf.swept = line.finished
            self.restamp(shelf, shelf.swept, None, 0)

    def restamp(self, shelf: Shelf, latest: int, line: Stream | None, count: int) -> None:
        """Give a new stamp to the shelf's spans whose own is no later than `latest`."""
        spans: list[Span] = []
        shelf.gather(0, spans)
        chosen = []
        for span in spans:  # All leave the shelf first, since shelving one may merge others.
            if span.count <= latest:
                shelf.remove(span)
                span.state = HELD
                chosen.append(span)
        for span in chosen:
            span.line = line
            span.count = count
            self.shelve(span)

    def wait_for_some(self, stream: Stream) -> bool:
        """Make the stream wait for the one that has most memory to give. False if none has any."""
        self.sweep(self.opportunistic, True)
        richest = None
        for shelf in self.waiting:
            if shelf.line is not stream and (richest is None or shelf.bytes > richest.bytes):
                richest = shelf
        if richest is not None:
            assert richest.line is not None
            stream.wait_privately(richest.line, richest.newest)
            self.restamp(richest, ANY_STAMP, stream, stream.count)
        elif self.held:
            span, uses = self.held[-1]
            for line, count in uses.items():
                stream.wait_privately(line, count)
            self.held.pop()
            span.line = stream
            span.count = stream.count
            self.shelve(span)
        else:  # One stamp for all lets the last neighbours merge.
            self.restamp(self.shelf_of(stream), ANY_STAMP, stream, stream.count)
            self.restamp(self.common, ANY_STAMP, stream, stream.count)
            return False
        return True

    def _forget_streams(self) -> None:
        for line, shelf in list(self.shelves.items()):
            if line.destroyed and not shelf.is_waiting:
                del self.shelves[line]
        self.last_shelf = self.common
        self._shelf_limit = 16 + 2 * len(self.shelves)
