"""Stream capture: work that streams are given becomes a graph's nodes (CAP-1 to CAP-4, CAP-8).

Locks: the graph's lock also guards its capture.
"""

from __future__ import annotations

from _thread import get_ident, get_native_id
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import count as counter
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from anyhip.base.clock import Clock, Timeline
from anyhip.base.commands import Command
from anyhip.base.errors import CaptureError, InvalidValueError, Status
from anyhip.base.vector_clock import EMPTY, VectorClock
from anyhip.graph.memory.blocks import BufferClaim, GraphBlock
from anyhip.graph.model import Graph, Node, contains_all
from anyhip.graph.work import Work, command_work
from anyhip.runtime import foreign_streams
from anyhip.runtime.capturing import OPEN, Mode, caller
from anyhip.runtime.event import Event
from anyhip.runtime.stream import Stream
from anyhip.space.allocation import Allocation

if TYPE_CHECKING:
    from anyhip.memory.pool.pool import MemoryPool

# The nodes that a stream's next node depends on, each with the number of its chain. In a chain
# each node follows the one before, so a tail needs only the latest.
Tail = dict[Node, int]

_numbers = counter(1)


class Branch(Timeline):
    """One stream's part of a capture. It counts nodes as the stream would count commands."""

    def __init__(self, after: Iterable[Node]) -> None:
        Timeline.__init__(self)
        self.clock = EMPTY
        self.restart(after)

    def restart(self, after: Iterable[Node]) -> None:
        self.tail: Tail = {node: next(_numbers) for node in after}
        self.chain = next(_numbers)

    def merge(self, other: Tail) -> None:
        latest = {chain: node for node, chain in self.tail.items()}
        for node, chain in other.items():
            if chain not in latest or latest[chain].number < node.number:
                latest[chain] = node
        self.tail = {node: chain for chain, node in latest.items()}

    def extend(self, node: Node) -> None:
        self.tail = {node: self.chain}
        self.count += 1

    def follows(self, clock: Clock) -> bool:
        return all(other is self or self.clock.get(other, 0) >= at for other, at in clock.items())


class Record(NamedTuple):
    """An event's record in a capture: a branch as it was then."""

    capture: Capture
    tail: Tail
    clock: VectorClock
    branch: Branch
    position: int

    def order(self, stream: Stream) -> None:
        self.capture.wait(stream, self)

    def refuse(self, call: str) -> NoReturn:
        self.capture.invalidate(f"{call} of a captured event")
        raise CaptureError(
            f"{call} is not allowed on an event that was recorded in a capture: it does not run",
            Status.hipErrorCapturedEvent,
        )


class Capture:
    """Creating one begins it, into a new graph or after some nodes of a given one."""

    def __init__(
        self, origin: Stream, mode: Mode, graph: Graph | None = None, after: Sequence[Node] = ()
    ) -> None:
        origin.require_alive()
        if origin.is_null:
            raise CaptureError("the null stream cannot be captured: create a stream")
        self.mode = mode
        self.owner = caller()
        self.number = next(_numbers)
        self.origin = origin
        self.graph = graph or Graph()
        self.failure: str | None = None
        self.lent: dict[Stream, bytes] = {}  # Memory that C programs were given pointers into.
        self._owns_graph = graph is None
        self._is_open = True
        self._events: dict[Event, None] = {}
        self.blocks: list[GraphBlock] = []
        self._dropped: deque[GraphBlock] = deque()  # Python buffers that await their free nodes.
        with self.graph.lock:
            self._branches = {origin: Branch(self.graph.distinct(after))}
            if origin.capture is not None:
                raise CaptureError(f"{origin!r} is already capturing", Status.hipErrorIllegalState)
            foreign_streams.begin_intercept(origin)
            origin.capture = self
            OPEN.append(self)
            self.graph.captures += 1
            self.graph.origin = self.graph.origin or origin.device

    def streams(self) -> list[Stream]:
        return list(self._branches)

    # Work

    def add(self, stream: Stream, command: Command) -> None:
        self.add_work(stream, command_work(command, stream.device), command.resources)

    def add_work(self, stream: Stream, work: Work, resources: Sequence[object] | None) -> None:
        graph = self.graph
        with graph.lock:
            branch = self._branch(stream)
            branch.extend(graph.append(work, branch.tail))
            if self.blocks and resources:
                for resource in resources:
                    if (
                        isinstance(resource, BufferClaim)
                        and resource.block.dropped is self._dropped
                    ):
                        resource.block.uses[branch] = branch.count

    def allocate(self, stream: Stream, pool: MemoryPool, size: int) -> Allocation:
        with self.graph.lock:
            branch = self._branch(stream)
            self._free_dropped(branch, everything=False)
            node = self.graph.allocate(pool.device, size, pool.access_of, list(branch.tail))
            branch.extend(node)
            block: GraphBlock = node.work.value
            block.dropped, block.uses = self._dropped, {branch: branch.count}
            self.blocks.append(block)
            return block

    def free(self, stream: Stream, allocation: Allocation) -> None:
        with self.graph.lock:
            branch = self._branch(stream)
            branch.extend(self.graph.free(allocation, list(branch.tail)))

    def _free_dropped(self, branch: Branch, everything: bool) -> None:
        """Free the dropped buffers whose uses the branch follows, which adds no order."""
        for _ in range(len(self._dropped)):
            block = self._dropped.popleft()
            if everything or branch.follows(block.uses):
                branch.extend(self.graph.free(block, list(branch.tail)))
            else:
                self._dropped.append(block)

    def _branch(self, stream: Stream) -> Branch:
        self._require_intact()
        branch: Branch = self._branches[stream]
        if not contains_all(self.graph.nodes, branch.tail):  # The program destroyed a node.
            branch.restart([node for node in branch.tail if node in self.graph.nodes])
        return branch

    # Order

    def tail(self, stream: Stream) -> list[Node]:
        """The nodes that the stream's next node would depend on."""
        with self.graph.lock:
            return list(self._branch(stream).tail)

    def depend(self, stream: Stream, nodes: Sequence[Node], replace: bool) -> None:
        """Make the stream's next node depend on these, as well or only."""
        with self.graph.lock:
            branch = self._branch(stream)
            tail = self.graph.distinct(list(dict.fromkeys(nodes)))
            branch.restart(tail if replace else [*branch.tail, *tail])
            branch.count += 1  # It may have work to join now.

    def record(self, stream: Stream, event: Event) -> Record:
        with self.graph.lock:
            branch = self._branch(stream)
            self._events[event] = None
            return Record(self, branch.tail.copy(), branch.clock, branch, branch.count)

    def wait(self, stream: Stream, record: Record) -> None:
        stream.require_alive()
        if stream.is_null:
            self._fail(
                "a wait by the null stream for a captured event",
                Status.hipErrorStreamCaptureImplicit,
            )
        other = stream.capture
        if other is not None and other is not self:
            cause = "a wait for an event of another capture"
            other.invalidate(cause)
            self._fail(cause, Status.hipErrorStreamCaptureMerge)
        with self.graph.lock:
            self._require_intact()
            if other is None:
                foreign_streams.begin_intercept(stream)
                self._branches[stream] = Branch(())
                stream.capture = self
            branch = self._branches[stream]
            branch.merge(record.tail)
            branch.clock = branch.clock.join(record.clock, record.branch, record.position)

    def wait_outside(self, stream: Stream, event: Event) -> None:
        self._require_intact()
        self._fail(
            "a wait for an event that was recorded outside the capture",
            Status.hipErrorStreamCaptureIsolation,
        )

    # Failure

    def refuse(self, call: str) -> NoReturn:
        self._fail(f"{call} on a capturing stream", Status.hipErrorStreamCaptureUnsupported)

    def _fail(self, cause: str, status: Status) -> NoReturn:
        self.invalidate(cause)
        raise CaptureError(f"{cause} is not allowed, and has broken the capture", status)

    def invalidate(self, cause: str) -> None:
        if self.failure is None:
            self.failure = f"{cause}, in {_thread_name()}"

    def _require_intact(self) -> None:
        if self.failure is not None:
            raise CaptureError(
                f"the capture of {self.origin!r} was broken by {self.failure}",
                Status.hipErrorStreamCaptureInvalidated,
            )
        if not self._is_open:
            raise CaptureError("the capture has ended", Status.hipErrorIllegalState)

    def abandon(self, stream: Stream) -> None:
        with self.graph.lock:
            if stream is self.origin:
                self.cancel()
            elif stream in self._branches:  # Its nodes stay, and must still be joined.
                foreign_streams.end_intercept(stream)
                stream.capture = None

    # The end

    def end(self, stream: Stream) -> Graph:
        """End it and return the graph. Its streams work normally again, unless CAP-3 refuses."""
        if stream is not self.origin:
            raise CaptureError(
                f"the capture was begun on {self.origin!r}, and must end there",
                Status.hipErrorStreamCaptureUnmatched,
            )
        if self.mode is not Mode.RELAXED and self.owner is not caller():
            raise CaptureError(
                "only the thread that began a capture may end it, unless its mode is relaxed",
                Status.hipErrorStreamCaptureWrongThread,
            )
        with self.graph.lock:
            try:
                self._end_intercepts()
                origin = self._branch(stream)
                self._require_joined(origin)
                self._free_dropped(origin, everything=True)
            except (CaptureError, InvalidValueError):
                self.cancel()
                raise
            self._close()
        return self.graph

    def _require_joined(self, origin: Branch) -> None:
        for stream, branch in self._branches.items():
            for node in branch.tail if branch.count else ():
                if not (node.children or node in origin.tail) and node in self.graph.nodes:
                    raise CaptureError(
                        f"{stream!r} was not joined: make {self.origin!r} wait for it "
                        "before the capture ends",
                        Status.hipErrorStreamCaptureUnjoined,
                    )

    def cancel(self) -> None:
        """End it, if it is still open, and destroy the graph unless that was given."""
        with self.graph.lock:
            if not self._is_open:
                return
            try:
                self._close()
            finally:
                if self._owns_graph:
                    self.graph.destroy()

    def _end_intercepts(self) -> None:
        for stream in self._branches:
            if foreign_streams.end_intercept(stream):
                self.invalidate(f"another library's work on {stream!r}, which no graph can hold")

    def _close(self) -> None:
        self._end_intercepts()
        self._is_open = False
        OPEN.remove(self)
        self.graph.captures -= 1
        for stream, branch in self._branches.items():
            branch.clock = EMPTY
            if stream.capture is self:
                stream.capture = None
        for event in self._events:
            if isinstance(event.captured, Record) and event.captured.capture is self:
                event.captured = None
        for block in self.blocks:
            block.leave_capture()


def _thread_name() -> str:
    import threading

    names = [thread.name for thread in threading.enumerate() if thread.ident == get_ident()]
    return f"thread {get_native_id()}" + "".join(f" ({name})" for name in names)
