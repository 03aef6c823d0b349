"""Graphs as they are built and edited. A refused edit changes nothing.

Locks: a graph's lock guards its nodes and edges. Only the lock of graph memory is requested
under it. Nothing here recurses, on edges or on child graphs.
"""

from __future__ import annotations

from _thread import RLock
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count as counter, takewhile
from operator import attrgetter
from typing import Any

from anyhip.backend.seam import Access
from anyhip.base.errors import InvalidValueError, NotSupportedError
from anyhip.graph.memory.addresses import NO_FREES, AddressPlanner, Frees, join_frees
from anyhip.graph.memory.blocks import GraphBlock
from anyhip.graph.user_objects import UserObject
from anyhip.graph.work import NodeType, Work
from anyhip.runtime.device import Device

Edge = tuple["Node", "Node"]

# Told of the graphs and nodes that end.
on_discard: list[Callable[[Sequence[Graph | Node]], None]] = []

_numbers = counter(1)
_by_age = attrgetter("number")


class Node:
    def __init__(self, graph: Graph, work: Work, parents: dict[Node, Any]) -> None:
        self.graph = graph
        self.work = work
        self.parents = parents  # Dictionaries serve as ordered sets, whatever their values.
        self.children: dict[Node, None] = {}
        self.number = next(_numbers)
        self.frees: Frees = NO_FREES  # The free nodes that it is known to follow.
        self.lent: bytearray | None = None

    def __repr__(self) -> str:
        return f"{self.work.type.name.lower()} node {self.number}"

    def lend(self, size: int) -> bytearray:
        """Memory for a C program to point into. It moves only when it has to grow."""
        if self.lent is None or len(self.lent) < size:
            self.lent = bytearray(size)
        return self.lent

    def require(self, kind: NodeType) -> Work:
        """Its work, which must be of this type."""
        work = self.work
        if work.type is not kind:
            raise InvalidValueError(f"{self!r} is no {kind.name.lower()} node")
        return work


class Graph:
    """Nodes in the order of their creation. It owns its child graphs, which are private copies."""

    def __init__(self) -> None:
        self.lock = RLock()
        self.nodes: dict[Node, None] = {}
        self.origin: Device | None = None  # The device whose stream began its capture.
        self.captures = 0  # How many are adding to it.
        self.embedded = False
        self.copies: dict[int, Node] = {}  # In a clone: its nodes, by their originals' numbers.
        self.objects: dict[UserObject, int] = {}
        self.conditions: dict[int, Any] = {}  # By handle. See conditions.py.
        self.planner: AddressPlanner | None = None  # Present once there is a memory node.

    # Nodes

    def add(self, work: Work, parents: Sequence[Node] = ()) -> Node:
        with self.lock:
            return self.append(work, self.distinct(parents))

    def append(self, work: Work, parents: dict[Node, Any]) -> Node:
        """`add`, for one who holds the lock and gives away parents that `distinct` would pass."""
        node = Node(self, work, parents)
        for parent in parents:
            parent.children[node] = None
        if self.planner is not None:
            node.frees = join_frees([parent.frees for parent in parents])
        self.nodes[node] = None
        return node

    def distinct(self, nodes: Sequence[Node]) -> dict[Node, None]:
        """The nodes as a set. They must be this graph's, and differ."""
        for node in nodes:
            self._require(node)
        unique = dict.fromkeys(nodes)
        if len(unique) != len(nodes):
            raise InvalidValueError("a node is named twice among the dependencies")
        return unique

    def _require(self, node: Node) -> None:
        if node not in self.nodes:
            reason = "was destroyed" if node.graph is self else "belongs to another graph"
            raise InvalidValueError(f"{node!r} {reason}")

    def add_child(self, child: Graph, parents: Sequence[Node] = ()) -> Node:
        """Add a node that runs a copy of the other graph."""
        work = child_work(child)
        try:
            return self.add(work, parents)
        except InvalidValueError:
            work.value.destroy()
            raise

    def set_work(self, node: Node, work: Work) -> None:
        """Give a node other work of the same type."""
        with self.lock:
            self._require(node)
            previous = node.require(work.type)
            node.work = work
        if previous.type is NodeType.GRAPH:
            previous.value.destroy()

    def remove(self, node: Node) -> None:
        with self.lock:
            self._require(node)
            if node.work.type in (NodeType.MEM_ALLOC, NodeType.MEM_FREE):
                raise NotSupportedError(f"{node!r} cannot be destroyed: its address is in use")
            if node.frees and node.children:
                raise NotSupportedError(f"{node!r} keeps apart allocations that may share memory")
            self._unlink(node)
        _discard([node])

    def since(self, moment: int) -> list[Node]:
        """The nodes that were added after `now` gave this moment."""
        with self.lock:
            return list(takewhile(lambda node: node.number > moment, reversed(self.nodes)))[::-1]

    def undo_since(self, moment: int) -> None:
        with self.lock:
            removed = self.since(moment)
            for node in removed:
                self._unlink(node)
            if self.planner is not None and not any(
                node.work.type in (NodeType.MEM_ALLOC, NodeType.MEM_FREE) for node in self.nodes
            ):
                self.planner.close()
                self.planner = None
        _discard(removed)

    def _unlink(self, node: Node) -> None:
        for parent in node.parents:
            del parent.children[node]
        for child in node.children:
            del child.parents[node]
        node.parents, node.children = {}, {}
        del self.nodes[node]

    # Edges

    def edges(self) -> list[Edge]:
        with self.lock:
            return [(node, child) for node in self.nodes for child in node.children]

    def connect(self, edges: Sequence[Edge]) -> None:
        with self.lock:
            self._check_edges(edges, present=False)
            for parent, child in edges:
                parent.children[child] = child.parents[parent] = None

    def disconnect(self, edges: Sequence[Edge]) -> None:
        with self.lock:
            if edges:
                self._refuse_memory_nodes("lose an edge")
            self._check_edges(edges, present=True)
            for parent, child in edges:
                del parent.children[child], child.parents[parent]

    def _check_edges(self, edges: Sequence[Edge], present: bool) -> None:
        for parent, child in edges:
            self._require(parent)
            self._require(child)
            if parent is child:
                raise InvalidValueError(f"{child!r} cannot depend on itself")
            if (child in parent.children) != present:
                state = "does not depend" if present else "already depends"
                raise InvalidValueError(f"{child!r} {state} on {parent!r}")
        if len(set(edges)) != len(edges):
            raise InvalidValueError("an edge is named twice")

    def ordered(self) -> list[Node]:
        """The nodes, each after its parents and otherwise by age. Raises for a cycle."""
        done: dict[Node, None] = {}
        with self.lock:
            for node in self.nodes:
                if contains_all(done, node.parents):
                    done[node] = None
                else:
                    _order_ancestors(node, done)
        return list(done)

    # Memory

    def allocate(
        self, device: Device, size: int, access: Mapping[Device, Access], parents: Sequence[Node]
    ) -> Node:
        """Add an allocation node. Its block may lie where one of its ancestors freed another."""
        with self.lock:
            checked = self.distinct(parents)
            planner = self._address_planner()
            frees = join_frees([parent.frees for parent in parents])
            block = planner.allocate(device, size, access, frees)
            self.planner = planner
            return self.append(Work(NodeType.MEM_ALLOC, block), checked)

    def free(self, block: object, parents: Sequence[Node]) -> Node:
        """Add a free node, for a block of this graph or of another."""
        with self.lock:
            checked = self.distinct(parents)
            if not isinstance(block, GraphBlock) or block.freed_by is not None:
                raise InvalidValueError(
                    "a graph can free only what an allocation node made, and only once"
                )
            planner = self.planner = self._address_planner()
            node = self.append(Work(NodeType.MEM_FREE, block), checked)
            node.frees = planner.free(block, node.frees)
            return node

    def _address_planner(self) -> AddressPlanner:
        if self.embedded:
            raise NotSupportedError("a child graph cannot have allocation or free nodes")
        return self.planner or AddressPlanner()

    def _refuse_memory_nodes(self, action: str) -> None:
        if self.planner is not None:
            raise NotSupportedError(f"a graph with allocation or free nodes cannot {action}")

    # User objects

    def retain(self, held: UserObject, count: int, move: bool) -> None:
        if not move:
            held.retain(count)
        with self.lock:
            self.objects[held] = self.objects.get(held, 0) + count

    def release(self, held: UserObject, count: int) -> None:
        with self.lock:
            left = self.objects.get(held, 0) - count
            if left < 0:
                return
            self.objects[held] = left
            if not left:
                del self.objects[held]
        held.release(count)

    # Whole graphs

    def family(self) -> Iterator[Graph]:
        """This graph, and its child graphs and bodies at any depth."""
        pending = [self]
        while pending:
            graph = pending.pop()
            with graph.lock:
                pending += [inner for node in graph.nodes for inner in _inner_graphs(node.work)]
            yield graph

    def clone(self) -> Graph:
        self._refuse_memory_nodes("be cloned or become a child graph")
        if any(graph.conditions for graph in self.family()):
            raise NotSupportedError("a graph with conditions cannot be cloned or become a child")
        clone = Graph()
        pending = [(self, clone)]
        while pending:
            original, copy = pending.pop()
            with original.lock:
                pending += copy._copy(original)
        return clone

    def _copy(self, original: Graph) -> list[tuple[Graph, Graph]]:
        """Copy one level, and return the child graphs that are still to be filled."""
        children = []
        copies = self.copies
        for node in original.nodes:
            work = node.work
            if work.type is NodeType.GRAPH:
                inner = Graph()
                inner.embedded = True
                children.append((work.value, inner))
                work = Work(NodeType.GRAPH, inner)
            copies[node.number] = self.append(work, {})
        for node in original.nodes:
            copy = copies[node.number]
            copy.parents = {copies[parent.number]: None for parent in node.parents}
            copy.children = {copies[child.number]: None for child in node.children}
        self.origin = original.origin
        for held, count in original.objects.items():
            self.retain(held, count, move=False)
        return children

    def find_copy(self, original: Node) -> Node:
        """This clone's counterpart of a node."""
        copy = self.copies.get(original.number)
        if copy is None or copy not in self.nodes:
            raise InvalidValueError(f"the graph holds no clone of {original!r}")
        return copy

    def swap_work(self, other: Graph) -> None:
        """Trade all work with a graph of the same shape that no other thread has."""
        with self.lock:
            for mine, theirs in zip(self.ordered(), other.ordered(), strict=True):
                mine.work, theirs.work = theirs.work, mine.work
                mine.frees, theirs.frees = theirs.frees, mine.frees
            self.planner, other.planner = other.planner, self.planner

    def destroy(self) -> None:
        """Let go of everything. Its executables are not affected."""
        for graph in self.family():
            with graph.lock:
                for node in graph.nodes:
                    node.parents, node.children = {}, {}
                ended: list[Graph | Node] = [graph, *graph.nodes]
                graph.nodes, graph.copies, graph.conditions = {}, {}, {}
                objects, graph.objects = graph.objects, {}
                planner, graph.planner = graph.planner, None
            for listener in on_discard:
                listener(ended)
            if planner is not None:
                planner.close()
            for held, count in objects.items():
                held.release(count)


def now() -> int:
    """A number that is below those of all later nodes."""
    return next(_numbers)


def child_work(graph: Graph) -> Work:
    """The work of a node that runs a copy of the graph."""
    child = graph.clone()
    child.embedded = True
    return Work(NodeType.GRAPH, child)


def contains_all(nodes: dict[Node, None], some: Mapping[Node, object]) -> bool:
    for node in some:  # noqa: SIM110 - compiled, a loop is several times faster than a generator
        if node not in nodes:
            return False
    return True


def _discard(nodes: Sequence[Node]) -> None:
    for listener in on_discard:
        listener(nodes)
    for node in nodes:
        for inner in _inner_graphs(node.work):
            inner.destroy()


def _inner_graphs(work: Work) -> list[Graph]:
    if work.type is NodeType.CONDITIONAL:
        return list(work.value.bodies)
    return [work.value] if work.type is NodeType.GRAPH else []


def reaches(start: Node, goal: Node) -> bool:
    """Whether edges lead from one node to the other."""
    seen, pending = {start}, [start]
    while pending and goal not in seen:
        fresh = pending.pop().children.keys() - seen
        seen |= fresh
        pending += fresh
    return goal in seen


def _order_ancestors(last: Node, done: dict[Node, None]) -> None:
    path = {last: iter(sorted(last.parents, key=_by_age))}
    while path:
        node, parents = path.popitem()
        for parent in parents:
            if parent not in done:
                if parent in path:
                    raise InvalidValueError(f"the graph has a cycle through {parent!r}")
                path[node] = parents
                path[parent] = iter(sorted(parent.parents, key=_by_age))
                break
        else:
            done[node] = None
