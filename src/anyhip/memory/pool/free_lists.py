"""A pool's spans in address order: splitting, merging, and which stream may have which.

Idle spans lie on the free list of the stream whose stamp they carry, and move to the common list
once that work has finished. The pool's lock guards all of it.
"""

from __future__ import annotations

from anyhip.memory.pool.spans import HELD, IDLE, LEAVING, RECENT, VACANT, FreeList, Span, make_span
from anyhip.runtime.stream import Stream
from anyhip.space import addresses

ANY_STAMP = (1 << 63) - 1

_STRIDE = 8  # A lookup leaves a landmark after walking this many spans.
_LEAST_WATCHED = 32 << 20


class SpanTable:
    def __init__(self, slot: int) -> None:
        self._slot = slot
        self.opportunistic = True
        self.common = FreeList(None)
        # Every stream's latest free. The latest of all stays out of the bins, which saves one
        # stream the cost of them.
        self.recents = FreeList(None)
        self.latest: Span | None = None
        self.vacant = FreeList(None)
        self.by_stream: dict[Stream, FreeList] = {}
        self.waiting: list[FreeList] = []  # The streams' free lists that may hold something.
        self.held: list[tuple[Span, dict[Stream, int]]] = []  # HELD spans, and their uses.
        # The lists whose streams are due to be asked for their progress. A stream places a fence
        # only when asked, and without fences in between, its older frees would count as pending
        # until its latest work has finished too.
        self.unwatched: dict[FreeList, None] = {}
        self.watch_step = _LEAST_WATCHED
        self._leaving: list[Span] = []  # Those in the state LEAVING.
        self.last_list = self.common
        self._stream_limit = 16
        # Landmarks are some spans, sorted by address, from which lookups walk the linked list.
        self._landmarks: list[Span] = []

    # Addresses

    def add_range(self, span: Span) -> None:
        self._add_landmark(span)
        self.vacate(span)

    def remove_range(self, span: Span) -> None:
        self.unlist(span)
        self._remove_landmark(span)

    def span_at(self, address: int) -> Span | None:
        index = addresses.count_up_to(self._landmarks, address)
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
        self._landmarks.insert(addresses.count_up_to(self._landmarks, span.address), span)
        span.is_landmark = True

    def _remove_landmark(self, span: Span) -> None:
        del self._landmarks[addresses.count_up_to(self._landmarks, span.address) - 1]

    def split(self, span: Span, length: int) -> Span:
        """Shorten a span that is on no free list, and return the rest, with its state and stamp."""
        rest = make_span(
            span.pool, span.device, span.kind, span.address + length, span.length - length
        )
        rest.state = span.state
        rest.stream = span.stream
        rest.count = span.count
        rest.before = span
        rest.after = span.after
        if span.after is not None:
            span.after.before = rest
        span.after = rest
        span.length = length
        return rest

    def absorb(self, span: Span, following: Span) -> None:
        """Extend a span over the next. Neither is on a free list. The stamp is left as it is."""
        span.length += following.length
        span.after = following.after
        if span.after is not None:
            span.after.before = span
        following.before = None
        following.after = None
        if following.is_landmark:
            self._remove_landmark(following)

    def carve(self, span: Span, address: int, length: int) -> Span:
        """Take a part of an idle or vacant span. The rest goes back on its free list, unmerged."""
        free_list = span.free_list
        assert free_list is not None
        free_list.remove(span)
        if address > span.address:
            front = span
            span = self.split(front, address - front.address)
            free_list.add(front)
        if length < span.length:
            free_list.add(self.split(span, length))
        return span

    # Free lists

    def list_of(self, stream: Stream | None) -> FreeList:
        """The stream's free list. It stays at hand as `last_list`, which callers try first."""
        free_list = self.common if stream is None else self.by_stream.get(stream)
        if free_list is None:
            assert stream is not None
            free_list = self.by_stream[stream] = FreeList(stream)
        self.last_list = free_list
        return free_list

    def unlist(self, span: Span) -> None:
        if span.free_list is not None:
            span.free_list.remove(span)

    def keep_recent(self, span: Span) -> None:
        """Keep a span that was just freed and stamped as its stream's latest."""
        free_list = self.last_list
        if free_list.stream is not span.stream:
            free_list = self.list_of(span.stream)
        if free_list.recent is not None:
            self.settle_recent(free_list)
            self.last_list = free_list
        if self.latest is not None:
            self.recents.add(self.latest)
        self.set_latest(span)

    def has_room(self, stream: Stream) -> bool:
        """Whether `set_latest` is all that `keep_recent` would do for the stream."""
        is_at_hand = self.last_list.stream is stream
        return is_at_hand and self.latest is None and self.last_list.recent is None

    def set_latest(self, span: Span) -> None:
        free_list = self.last_list
        free_list.recent = span
        free_list.recent_length = 0
        span.state = RECENT
        self.latest = span
        if span.count > free_list.newest:
            free_list.newest = span.count
        if span.pending():
            free_list.unwatched += span.length
            if free_list.unwatched >= self.watch_step:
                free_list.unwatched = 0
                self.unwatched[free_list] = None
        if not free_list.is_waiting:
            self._enlist(free_list, span.count)

    def keep_shared(
        self, span: Span, stream: Stream | None, count: int, uses: dict[Stream, int]
    ) -> None:
        """Stamp a block that several streams have used, or hold it until one stamp covers all."""
        if span.stream is not None:
            uses[span.stream] = max(uses.get(span.stream, 0), span.count)
        if stream is not None:
            uses[stream] = count
        for user in list(uses):
            covered = stream is not None and stream.follows(user, uses[user])
            if user is not stream and (covered or user.reached(uses[user])):
                del uses[user]
        if len(uses) > 1 and stream is not None and stream.reached(count):
            del uses[stream]
        if len(uses) > 1:
            span.state = HELD
            self.held.append((span, uses))
        else:
            span.stream, span.count = uses.popitem() if uses else (None, 0)
            self.keep_recent(span)

    def take_recent(self, free_list: FreeList) -> Span:
        span = free_list.recent
        assert span is not None
        free_list.recent = None
        if span is self.latest:
            self.latest = None
        else:
            self.recents.remove(span)
        return span

    def settle_recent(self, free_list: FreeList) -> None:
        """Let a free list's latest free merge with its neighbours."""
        if free_list.recent is not None:
            span = self.take_recent(free_list)
            free_list.recent_address = span.address
            free_list.recent_length = span.length
            self.make_idle(span)

    def make_idle(self, span: Span) -> None:
        """Make a stamped span idle, merged with the neighbours that one stamp can cover."""
        span.state = IDLE
        if self.opportunistic and not span.pending():
            span.stream = None
            span.count = 0
        other = span.before
        if other is not None and self._mergeable(span, other):
            self.unlist(other)
            self._merge(other, span)
            span = other
        other = span.after
        if other is not None and self._mergeable(span, other):
            self.unlist(other)
            self._merge(span, other)
        if span.stream is None:
            self.common.add(span)
        else:
            free_list = self.last_list
            if free_list.stream is not span.stream:
                free_list = self.list_of(span.stream)
            free_list.add(span)
            self._enlist(free_list, span.count)

    def _mergeable(self, span: Span, other: Span) -> bool:
        if other.state != IDLE:
            return False
        if span.stream is not other.stream and span.stream is not None and other.stream is not None:
            return False
        # A chunk that anyone could use, or the pool release, must not take on a pending stamp.
        if span.pending() == other.pending():
            return True
        return (other.length if span.pending() else span.length) < self._slot

    def _merge(self, span: Span, following: Span) -> None:
        if following.count > span.count or span.stream is None:
            span.stream = following.stream
            span.count = following.count
        self.absorb(span, following)

    def _enlist(self, free_list: FreeList, count: int) -> None:
        if count > free_list.newest:
            free_list.newest = count
        if count <= free_list.swept:
            free_list.swept = -1
        if not free_list.is_waiting and free_list.stream is not None:
            free_list.is_waiting = True
            self.waiting.append(free_list)

    def vacate(self, span: Span) -> None:
        """The span's slots have lost their chunks. They can get others once its stamp passes."""
        if span.pending():
            span.state = LEAVING
            self._leaving.append(span)
            return
        span.state = VACANT
        span.stream = None
        span.count = 0
        other = span.before
        if other is not None and other.state == VACANT:
            self.unlist(other)
            self.absorb(other, span)
            span = other
        other = span.after
        if other is not None and other.state == VACANT:
            self.unlist(other)
            self.absorb(span, other)
        self.vacant.add(span)

    # Progress

    def watch(self, high_water: int) -> None:
        """Ask the streams on which many frees have gathered."""
        while self.unwatched:
            free_list = self.unwatched.popitem()[0]
            if free_list.stream is not None:
                free_list.stream.reached(free_list.newest)
        self.watch_step = max(high_water // 64, _LEAST_WATCHED)

    def crowded(self) -> bool:
        """Whether so many streams have come and gone that `sweep` should forget some."""
        return len(self.by_stream) > self._stream_limit

    def sweep(self, share: bool, short_of_room: bool) -> None:
        """Ask how far the streams are, and merge what is free.

        `share` makes finished spans everyone's. If the pool is short of room, even latest frees
        that are pending merge.
        """
        if self.held:
            self._sweep_held()
        self.settle_recent(self.common)
        for free_list in self.waiting:  # `make_idle` may append to it.
            self._sweep_list(free_list, share, short_of_room)
        waiting = self.waiting
        self.waiting = []
        for free_list in waiting:
            if free_list.bytes or free_list.recent is not None:
                self.waiting.append(free_list)
            else:
                free_list.is_waiting = False
        if self._leaving:
            leaving = self._leaving
            self._leaving = []
            for span in leaving:
                assert span.stream is not None
                span.stream.reached(span.count)
                self.vacate(span)
        if self.crowded():
            self._forget_streams()

    def _sweep_held(self) -> None:
        held = self.held
        self.held = []
        for span, uses in held:
            for user in list(uses):
                if len(uses) > 1 and user.reached(uses[user]):
                    del uses[user]
            if len(uses) > 1:
                self.held.append((span, uses))
            else:
                span.stream, span.count = uses.popitem()
                self.make_idle(span)

    def _sweep_list(self, free_list: FreeList, share: bool, short_of_room: bool) -> None:
        user = free_list.stream
        assert user is not None
        if user.reached(free_list.newest) or short_of_room:
            self.settle_recent(free_list)
        if (share or user.destroyed) and free_list.bytes and free_list.swept < user.finished:
            free_list.swept = user.finished
            self.restamp(free_list, free_list.swept, None, 0)

    def restamp(self, free_list: FreeList, latest: int, user: Stream | None, count: int) -> None:
        """Give a new stamp to the free list's spans whose own is no later than `latest`."""
        spans: list[Span] = []
        free_list.gather(0, spans)
        chosen = []
        for span in spans:  # All leave the free list first, since shelving one may merge others.
            if span.count <= latest:
                free_list.remove(span)
                span.state = HELD
                chosen.append(span)
        for span in chosen:
            span.stream = user
            span.count = count
            self.make_idle(span)

    def wait_for_some(self, stream: Stream) -> bool:
        """Make the stream wait for the one that has most memory to give. False if none has any."""
        self.sweep(self.opportunistic, True)
        largest = None
        for free_list in self.waiting:
            if free_list.stream is not stream and (
                largest is None or free_list.bytes > largest.bytes
            ):
                largest = free_list
        if largest is not None:
            assert largest.stream is not None
            stream.wait_privately(largest.stream, largest.newest)
            self.restamp(largest, ANY_STAMP, stream, stream.count)
        elif self.held:
            span, uses = self.held[-1]
            for user, count in uses.items():
                stream.wait_privately(user, count)
            self.held.pop()
            span.stream = stream
            span.count = stream.count
            self.make_idle(span)
        else:  # One stamp for all lets the last neighbours merge.
            self.restamp(self.list_of(stream), ANY_STAMP, stream, stream.count)
            self.restamp(self.common, ANY_STAMP, stream, stream.count)
            return False
        return True

    def _forget_streams(self) -> None:
        for user, free_list in list(self.by_stream.items()):
            if user.destroyed and not free_list.is_waiting:
                del self.by_stream[user]
        self.last_list = self.common
        self._stream_limit = 16 + 2 * len(self.by_stream)
