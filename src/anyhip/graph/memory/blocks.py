"""What allocation nodes make, and what a launch does with it (GMEM-2 to GMEM-6).

The graph pool's lock guards all of it.
"""

from __future__ import annotations

from bisect import bisect_right, insort
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NoReturn
from weakref import ref

from anyhip.backend.seam import Access
from anyhip.base.clock import Clock, Resource
from anyhip.base.commands import Command
from anyhip.base.errors import CaptureError, InvalidValueError
from anyhip.graph.memory.chunks import LOCK, POOLS, GraphPool, Tenant, pages_of, wait_for, with_room
from anyhip.graph.work import NodeType, Work
from anyhip.memory.device import Resettable
from anyhip.runtime import process
from anyhip.runtime.device import Device
from anyhip.runtime.finalizers import defer
from anyhip.runtime.observers import OBSERVERS
from anyhip.runtime.stream import Stream
from anyhip.space import addresses
from anyhip.space.addresses import GRANULARITY, round_up
from anyhip.space.allocation import Allocation, Kind

_SMALLEST_SPAN = 1 << 30
_HEADROOM = 8  # A span is this many times its first block, so that later ones can be larger.
_start = attrgetter("address")


class Block(Allocation):
    """An allocation node's memory. Its address is the same in every launch."""

    def __init__(
        self, span: Span, address: int, size: int, access: Mapping[Device, Access]
    ) -> None:
        Allocation.__init__(self, address, size, Kind.DEVICE, span.device)
        self.span = span
        self.arena = span.arena
        self.access_of = dict(access)
        self.freed_by: object = None  # The layout of the graph that has its free node.
        self.made_by: Demand | None = None  # Whose launch left it live.
        self.is_kept = False  # Live apart from any launch, as a Python buffer is.
        self._is_dropped = False
        self._hold: ref[Hold] | None = None
        # During its capture: its last use on each branch, and where to report a drop.
        self.uses: Clock = {}
        self.dropped: deque[Block] | None = None

    def access(self, device: Any) -> Access:
        return (
            Access.READ_WRITE if device is self.device else self.access_of.get(device, Access.NONE)
        )

    def free(self, stream: Stream | None) -> None:
        clock: Clock = {} if stream is None else {stream: stream.tick()}
        with LOCK:
            self.require_live()
            for observer in OBSERVERS:
                observer.freed(self, stream, False)
            self.end(clock)

    def require_memory(self, address: int) -> None:
        self.span.require_memory(address)

    def require_live(self) -> None:
        if self not in self.arena.live:
            raise InvalidValueError(f"{self!r} is a graph's, and no launch has left it allocated")

    def begin(self, maker: Demand | None) -> None:
        self.made_by = maker
        if self not in self.arena.live:
            self.arena.live[self] = None
            pool = self.arena.pool
            pool.live += self.size
            pool.used_peak = max(pool.used_peak, pool.live)

    def end(self, clock: Clock) -> None:
        """Stop being live once the work of the clock has finished."""
        arena = self.arena
        if self in arena.live:
            del arena.live[self]
            arena.pool.live -= self.size
            arena.stamp(clock)
            arena.pool.leaving[arena] = None

    def keep(self) -> None:
        """Give it memory now, which launches neither allocate nor free."""
        self.arena.part_with(pages_of(self))
        with_room([self.arena.pool], self.size, self._keep)

    def _keep(self) -> None:
        self.is_kept = True
        if not self._is_dropped:
            self.arena.pool.provide(self.arena, (), pages_of(self), None)
            self.begin(None)

    def resource(self) -> Resource:
        hold = None if self._hold is None else self._hold()
        if hold is None:
            hold = Hold(self)
            self._hold = ref(hold)
            if self.dropped is not None:
                hold.partners = [_UNBORN]
        return hold

    def leave_capture(self) -> None:
        self.dropped, self.uses = None, {}
        hold = None if self._hold is None else self._hold()
        if hold is not None:
            hold.partners = [each for each in hold.partners or () if each is not _UNBORN] or None

    def drop(self, stream: Any, resource: Resource | None) -> None:
        self._is_dropped, dropped = True, self.dropped
        if dropped is not None:
            dropped.append(self)


class _Unborn:
    """Streams ask a buffer's partners before they run a command, so this one can refuse it."""

    def stream(self) -> NoReturn:
        raise CaptureError(
            "an array that was made in a capture has no memory until that ends, so only captured "
            "work may use it. Make this stream wait for the capturing one first"
        )


_UNBORN = _Unborn()


class Hold(Resource):
    """Keeps a Python buffer's block live while the buffer, or a graph that uses it, exists."""

    def __init__(self, block: Block) -> None:
        Resource.__init__(self)
        self.block = block

    def __del__(self) -> None:
        defer(partial(_let_go, self.block, self.uses()))


def is_temporary(resource: Resource) -> bool:
    """Whether it stands for a buffer that its graph frees, whose uses nobody will ask for."""
    if not isinstance(resource, Hold):
        return False
    return resource.block.freed_by is not None and not resource.block.is_kept


def _let_go(block: Block, uses: Clock) -> None:
    with LOCK:
        block.end(uses)


class Span(Resettable):
    """Reserved addresses, of which blocks have used those below `top`.

    Blocks overlap once they are freed, so only the others are told apart. The span itself stands
    for the temporaries.
    """

    def __init__(self, arena: Arena, size: int) -> None:
        backends = [device.backend for device in process.devices()]
        address = addresses.reserve(backends, size)
        Resettable.__init__(self, address, size, Kind.DEVICE, arena.pool.device)
        self.arena = arena
        self.top, self.end = address, address + size
        self.unfreed: list[Block] = []  # By address.
        addresses.add(self)

    def at(self, address: int) -> Allocation | None:
        index = bisect_right(self.unfreed, address, key=_start)
        for block in self.unfreed[max(index - 1, 0) : index] + self.arena.overtaken:
            if 0 <= address - block.address < block.size:
                return block
        return self if address < self.top else None

    def extent(self, address: int) -> int:
        return self.top - address

    def access(self, device: Any) -> Access:
        return self.arena.access.get(device, Access.NONE)

    def require_memory(self, address: int) -> None:
        if address - address % GRANULARITY not in self.arena.chunks:
            raise InvalidValueError(f"{address:#x} is a graph's, and has no memory until a launch")

    def is_mapped(self) -> bool:
        return self.arena.chunks.keys() >= set(range(self.address, self.top, GRANULARITY))

    def reset(self) -> None:
        with LOCK:
            for block in list(self.arena.live):
                assert isinstance(block, Block)
                block.end({})


class Arena(Tenant):
    """One graph's addresses on one device. They last while a block in them is live."""

    def __init__(self, pool: GraphPool) -> None:
        Tenant.__init__(self, pool)
        self.overtaken: list[Block] = []  # Those that were live when they got their free nodes.
        self._spans: list[Span] = []
        pool.sweep()

    def span_with_room(self, size: int) -> Span:
        if not self._spans or self._spans[-1].top + size > self._spans[-1].end:
            reserved = round_up(max(size * _HEADROOM, _SMALLEST_SPAN), GRANULARITY)
            self._spans.append(Span(self, reserved))
        return self._spans[-1]

    def place(
        self, span: Span, address: int, size: int, extent: int, access: Mapping[Device, Access]
    ) -> Block:
        block = Block(span, address, size, access)
        pool = self.pool
        if not pool.shares:
            with_room([pool], size, partial(pool.provide, self, (), pages_of(block), None))
        with LOCK:
            # Blocks share pages, so a device gets the most that any of them gives it.
            wider = {at: new for at, new in access.items() if new > self.access.get(at, 0)}
            if wider:
                self.access |= wider
                pool.grant(self, self.chunks)
            span.top = max(span.top, address + extent)
            insort(span.unfreed, block, key=_start)
        return block

    def vacate(self, block: Block) -> None:
        """The block has a free node in its own graph, so others may take its addresses."""
        unfreed = block.span.unfreed
        with LOCK:
            del unfreed[bisect_right(unfreed, block.address, key=_start) - 1]
            if block in self.live:
                self.overtaken.append(block)

    def part_with(self, pages: Iterable[int]) -> None:
        """Wait for its launches if one of these pages has to stop sharing its chunk."""
        if any(chunk and not chunk.is_private for chunk in map(self.chunks.get, pages)):
            wait_for(self.clock)

    def close(self) -> None:
        """Its graph is gone."""
        with LOCK:
            self.has_graph = False
            self.pool.leaving[self] = None

    def retire(self) -> None:
        while self._spans:
            span = self._spans.pop()
            span.unfreed.clear()
            addresses.remove(span)
            addresses.unreserve(span.address)


class Share:
    """The pages that an executable needs of one arena."""

    def __init__(self, arena: Arena, blocks: Sequence[Block], kept: Sequence[Block]) -> None:
        self.arena = arena
        ranges = _union(blocks)
        private = {page for block in kept for page in pages_of(block)}
        needed = {
            page
            for start, end in ranges
            for page in range(start - start % GRANULARITY, end, GRANULARITY)
        }
        self.private, self.shared = sorted(private), sorted(needed - private)
        self.size = sum(end - start for start, end in ranges)
        self.temporaries = self.size - sum(block.size for block in kept)

    def provide(self, stream: Stream) -> None:
        arena = self.arena
        if arena.ready is not self:
            arena.pool.provide(arena, self.shared, self.private, stream)
            arena.ready, arena.pool.latest = self, None

    def wait(self, stream: Stream) -> None:
        """Hold the stream until the last users of its chunks have finished."""
        arena = self.arena
        users: Iterable[Tenant | None] = (arena,)
        if arena.pool.latest is not arena:
            users = {arena, *[arena.chunks[page].user for page in self.shared]}
        for user in filter(None, users):
            clock: Any = user.clock
            for line, count in clock.items():
                stream.wait_privately(line, count)

    def stamp(self, stream: Stream) -> None:
        arena, pool = self.arena, self.arena.pool
        arena.clock = {stream: stream.count}
        arena.temporaries = self.temporaries
        if pool.latest is not arena:
            pool.latest = arena
            for page in self.shared:
                arena.chunks[page].user = arena
        pool.used_peak = max(pool.used_peak, pool.live + self.temporaries)


class Demand:
    """The memory side of an executable that has allocation or free nodes."""

    def __init__(self, works: Sequence[Work]) -> None:
        made = dict.fromkeys(work.value for work in works if work.type is NodeType.MEM_ALLOC)
        freed = dict.fromkeys(work.value for work in works if work.type is NodeType.MEM_FREE)
        self._outputs: list[Block] = [block for block in made if block not in freed]
        self._inputs: list[Block] = [block for block in freed if block not in made]
        self._shares = [
            Share(
                arena,
                [block for block in made if block.arena is arena],
                [block for block in self._outputs if block.arena is arena],
            )
            for arena in dict.fromkeys(block.arena for block in made)
        ]
        self._pools = [share.arena.pool for share in self._shares]
        is_simple = len(self._shares) == 1 and not (self._inputs or self._outputs)
        self._only_share = self._shares[0] if is_simple else None
        self._size = sum(share.size for share in self._shares)
        with LOCK:
            for share in self._shares:
                share.arena.executables += 1

    def is_mapped(self) -> bool:
        return all(share.arena.ready is share for share in self._shares)

    def prepare(self, stream: Stream, action: Callable[[], object]) -> None:
        """Map the memory, and do something before anyone can take it away."""
        self._with_room(partial(self._prepare, stream, action))

    def _prepare(self, stream: Stream, action: Callable[[], object]) -> None:
        for share in self._shares:
            share.provide(stream)
        action()

    def launch(self, stream: Stream, auto_free: bool, submit: Callable[[], None]) -> None:
        self._with_room(partial(self._launch, stream, auto_free, submit))

    def repeat(self, stream: Stream, run: Command) -> bool:
        """Launch again on the same stream, if no other graph has used the pool meanwhile."""
        share = self._only_share
        if share is None:
            return False
        arena, pool = share.arena, share.arena.pool
        with LOCK:
            is_as_left = arena.ready is share and pool.latest is arena and len(arena.clock) == 1
            if not is_as_left or arena.live or pool.used_peak < pool.live + share.temporaries:
                return False
            try:
                stream.submit(run)
            finally:  # Ctrl-C may come when the work has been submitted.
                arena.clock = {stream: stream.count}
        return True

    def _with_room(self, action: Callable[[], None]) -> None:
        for share in self._shares:
            if share.arena.ready is not share:
                share.arena.part_with(share.private)
        with_room(self._pools, self._size, action)

    def _launch(self, stream: Stream, auto_free: bool, submit: Callable[[], None]) -> None:
        for block in self._inputs:
            block.require_live()
        for share in self._shares:
            for live in share.arena.live:
                assert isinstance(live, Block)
                if not (live.is_kept or (auto_free and live.made_by is self)):
                    raise InvalidValueError(
                        f"an earlier launch left {live!r} allocated: free it, or instantiate "
                        "with hipGraphInstantiateFlagAutoFreeOnLaunch"
                    )
        for share in self._shares:
            share.provide(stream)
        for share in self._shares:
            share.wait(stream)
        try:
            submit()
            for block in self._outputs:
                if not block.is_kept:
                    block.begin(self)
        finally:  # After a failure or Ctrl-C, some of the work may be running.
            for share in self._shares:
                share.stamp(stream)
        for block in self._inputs:
            block.end({stream: stream.count})

    def close(self) -> None:
        with LOCK:
            for share in self._shares:
                share.arena.executables -= 1
                share.arena.ready = None
                share.arena.pool.leaving[share.arena] = None


def names_unmapped_memory(works: Iterable[Work]) -> bool:
    """Whether one of the copies and memsets may use graph memory that has no chunk now."""
    if not POOLS:
        return False
    commands = [work.value for work in works if work.places]
    ends = {command.target for command in commands}
    ends.update(getattr(command, "source", 0) for command in commands)
    spans = set(map(addresses.covering, ends))
    return any(isinstance(span, Span) and not span.is_mapped() for span in spans)


def _union(blocks: Iterable[Block]) -> list[tuple[int, int]]:
    """The starts and ends of the ranges that the blocks cover."""
    ranges: list[tuple[int, int]] = []
    for block in sorted(blocks, key=_start):
        start, end = block.address, block.address + block.size
        if ranges and start <= ranges[-1][1]:
            start, earlier_end = ranges.pop()
            end = max(end, earlier_end)
        ranges.append((start, end))
    return ranges
