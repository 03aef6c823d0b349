"""A graph at one moment, as a flat list in which each entry follows only earlier ones."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum

from anyhip.base.errors import InvalidValueError, Status
from anyhip.graph.model import Graph, Node
from anyhip.graph.user_objects import UserObject
from anyhip.graph.work import EMPTY, NodeType, Work
from anyhip.runtime.device import Device

_CHILD = Work(NodeType.GRAPH)
_CONDITIONAL = NodeType.CONDITIONAL


class Difference(IntEnum):
    """Why an update failed (GRAPH-14). The values are HIP's."""

    TOPOLOGY = 2
    TYPE = 3
    PARAMETERS = 5
    KERNEL_DEVICE = 7


class UpdateError(InvalidValueError):
    """An executable cannot take a graph's parameters. It is as it was."""

    status = Status.hipErrorGraphExecUpdateFailure
    difference = Difference.TOPOLOGY
    node: Node | None = None


class Snapshot:
    """A child graph's nodes lie between two entries for its node, which open and close it."""

    def __init__(self, graph: Graph) -> None:
        self.works: list[Work] = []
        self.after: list[tuple[int, ...]] = []
        self.nodes: list[Node] = []
        self.last: dict[Node, int] = {}  # Each node's entry: for a child graph, the closing one.
        self._first: dict[Node, int] = {}  # The opening entries.
        self.objects: dict[UserObject, None] = {}
        self._origin = graph.origin
        levels = [self._flatten(graph, None)]
        while levels:
            child = next(levels[-1], None)
            if child is None:
                levels.pop()
            else:
                levels.append(self._flatten(child.work.value, child))

    def _flatten(self, graph: Graph, holder: Node | None) -> Iterator[Node]:
        """Add one graph, stopping at each child graph's node until that graph has been added."""
        opening = () if holder is None else (self._first[holder],)
        with graph.lock:
            self.objects.update(dict.fromkeys(graph.objects))
            ordered = graph.ordered()
            for node in ordered:
                if self._append(node, node.parents, opening):
                    yield node
            if holder is not None:
                leaves = {node: None for node in graph.nodes if not node.children}
                self._append(holder, leaves, opening)

    def _append(self, node: Node, parents: dict[Node, None], opening: tuple[int, ...]) -> bool:
        """Add an entry for the node, and tell whether it opens a child graph."""
        work = node.work
        self.after.append(_positions(parents, self.last) if parents else opening)
        self.last[node] = len(self.nodes)
        self.nodes.append(node)
        if work.type is _CHILD.type:
            work = EMPTY if node in self._first else _CHILD
            self._first.setdefault(node, self.last[node])
        elif work.type is _CONDITIONAL:
            work = work.value.freeze()
            for body in work.given.bodies:
                self.objects.update(body.snapshot.objects)
        self.works.append(work)
        return work is _CHILD

    def devices(self) -> set[Device]:
        """Those on which its commands, or its capture, were made."""
        named = {self._origin, *[work.device for work in self.works]}
        return {device for device in named if device is not None}

    def index(self, node: Node) -> int:
        if node not in self.last:
            raise InvalidValueError(f"the executable was not built from {node!r}")
        return self._first.get(node, self.last[node])

    def changed(self, changes: dict[int, Work]) -> Snapshot:
        """A copy in which some entries have other works."""
        copy = Snapshot.__new__(Snapshot)
        copy.works = [changes.get(index, work) for index, work in enumerate(self.works)]
        copy.after, copy.nodes, copy.last = self.after, self.nodes, self.last
        copy._first, copy.objects, copy._origin = self._first, self.objects, self._origin
        return copy

    def changes(self, other: Snapshot, holder: Node | None = None) -> dict[int, Work]:
        """The works in which the other differs from this, or from one child graph of this."""
        start, end = 0, len(self.works)
        if holder is not None:
            start, end = self.index(holder) + 1, self.last[holder]
        if len(other.works) != end - start:
            raise mismatch(Difference.TOPOLOGY, None, "it has another number of nodes")
        changes = {}
        for index, (node, work, after) in enumerate(
            zip(other.nodes, other.works, other.after, strict=True), start
        ):
            if start:
                after = tuple([start + each for each in after]) or (start - 1,)
            if work.type is not self.works[index].type:
                raise mismatch(Difference.TYPE, node, f"{node!r} stands for another type of node")
            if after != self.after[index]:
                raise mismatch(Difference.TOPOLOGY, node, f"{node!r} has other dependencies")
            if work.type is _CONDITIONAL:
                changes[index] = self.works[index].given.updated(work.given, node)
            elif work is not self.works[index]:
                check_successor(self.works[index], work, node)
                changes[index] = work
        return changes


def _positions(nodes: dict[Node, None], known: dict[Node, int]) -> tuple[int, ...]:
    positions = [known[node] for node in nodes]
    if len(positions) > 1:
        positions.sort()
    return tuple(positions)


def check_successor(old: Work, new: Work, node: Node) -> None:
    """Raise unless work of the same type may take the other's place in an executable."""
    if new.places != old.places:
        raise mismatch(Difference.PARAMETERS, node, f"{node!r} uses another device's memory")
    if new.kind != old.kind and None not in (new.kind, old.kind):
        raise mismatch(Difference.PARAMETERS, node, f"{node!r} has another copy kind")
    if new.type is NodeType.KERNEL and new.device is not old.device:
        raise mismatch(Difference.KERNEL_DEVICE, node, f"{node!r} is on another device")


def mismatch(difference: Difference, node: Node | None, reason: str) -> UpdateError:
    error = UpdateError(f"the graph cannot be updated in place: {reason}")
    error.difference, error.node = difference, node
    return error
