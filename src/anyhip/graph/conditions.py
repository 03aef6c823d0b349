"""Conditional nodes. A kernel sets a word, and the host then reads it to choose a body to run."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from weakref import WeakValueDictionary

from anyhip.base.commands import WriteValue
from anyhip.base.errors import InvalidValueError
from anyhip.graph.hooks import GRAPH_HOOKS, Runner
from anyhip.graph.model import Graph, Node
from anyhip.graph.schedule import Schedule
from anyhip.graph.snapshot import Difference, Snapshot, mismatch
from anyhip.graph.work import NodeType, Work
from anyhip.memory.words import SharedWords
from anyhip.runtime import finalizers
from anyhip.runtime.device import Device
from anyhip.runtime.driving import Driver, finish
from anyhip.runtime.stream import Stream

_IN_BODIES = (
    NodeType.KERNEL,
    NodeType.MEMCPY,
    NodeType.MEMSET,
    NodeType.EMPTY,
    NodeType.GRAPH,
    NodeType.CONDITIONAL,
)


class Form(IntEnum):
    """The values are CUDA's."""

    IF = 0  # The first body if the word is not 0, and else the second, if there is one.
    WHILE = 1
    SWITCH = 2  # The body with the word's number, if there is one.


_MOST_BODIES = {Form.IF: 2, Form.WHILE: 1, Form.SWITCH: 1 << 16}


class Condition:
    """A word of pinned memory, whose address is the handle that kernels are given."""

    def __init__(self, graph: Graph, device: Device, default: int | None) -> None:
        self.device = device
        self._word = SharedWords(4, device)
        self.address: int = self._word.address
        self.default = default
        self.has_node = self.has_executable = False
        with graph.lock:
            graph.conditions[self.address] = _by_address[self.address] = self

    def reset(self, stream: Stream) -> None:
        """At the start of each launch of the whole graph."""
        if self.default is not None:
            command = WriteValue(self.address, self.default, 4)
            command.owner = self
            stream.submit(command)

    def read(self, stream: Stream) -> int:
        """The word, once the stream's work so far has finished."""
        finish(stream)
        if not self._word.exist():
            raise InvalidValueError("the graph's conditions ended when the device was reset")
        return ctypes.c_uint32.from_address(self.address).value


_by_address: WeakValueDictionary[int, Condition] = WeakValueDictionary()


class Conditional:
    """The value of a node's work in a graph. It owns its bodies, which the program fills in."""

    def __init__(self, condition: Condition, form: Form, count: int) -> None:
        self.condition = condition
        self.form = form
        self.bodies = [Graph() for _ in range(count)]
        for body in self.bodies:
            body.embedded = True

    def freeze(self) -> Work:
        """The node's work in a snapshot."""
        snapshots = [Snapshot(body) for body in self.bodies]
        for snapshot in snapshots:
            for node, work in zip(snapshot.nodes, snapshot.works, strict=True):
                if work.type not in _IN_BODIES or work.device not in (None, self.condition.device):
                    raise InvalidValueError(f"{node!r} cannot be in the body of a conditional node")
        return Choice(self.condition, self.form, [Body(each) for each in snapshots]).work()


def add_conditional(
    graph: Graph, parents: Sequence[Node], handle: int, form: int, count: int
) -> Node:
    condition = _by_address.get(handle)
    if condition is None or condition.has_node or not _is_in_reach(handle, graph):
        raise InvalidValueError(f"{handle:#x} is not an unused condition of this graph")
    if form not in _MOST_BODIES or not 0 < count <= _MOST_BODIES[Form(form)]:
        raise InvalidValueError(f"no conditional node has the type {form} and {count} bodies")
    node = graph.add(Work(NodeType.CONDITIONAL, Conditional(condition, Form(form), count)), parents)
    condition.has_node = True
    return node


def _is_in_reach(handle: int, graph: Graph) -> bool:
    """A body may use the conditions of the graphs around it, which it does not know."""
    return handle in graph.conditions or graph.embedded


class Body:
    """A body in an executable. It is never changed, since launches in flight may still run it."""

    def __init__(self, snapshot: Snapshot, disabled: frozenset[int] = frozenset()) -> None:
        self.snapshot = snapshot
        self.disabled = disabled
        self._runner: Runner | None = None

    def __del__(self) -> None:
        if self._runner is not None:
            finalizers.defer(self._runner.close)

    def run(self, stream: Stream) -> None:
        if self._runner is None:
            make = GRAPH_HOOKS.make_runner or Schedule
            self._runner = make(self.snapshot.works, self.snapshot.after, self.disabled, None)
        self._runner.launch(stream)

    def changed(self, changes: dict[int, Work], disabled: frozenset[int]) -> Body:
        return Body(self.snapshot.changed(changes), disabled)


class Choice:
    """A conditional node in an executable, where it is the `given` of a host call's work."""

    def __init__(self, condition: Condition, form: Form, bodies: list[Body]) -> None:
        self.condition = condition
        self.form = form
        self.bodies = bodies

    def work(self) -> Work:
        device = self.condition.device
        return Work(NodeType.CONDITIONAL, Driver(device, self._run).host_call(), device, self)

    def _run(self, stream: Stream) -> None:
        if self.form is Form.WHILE:
            while self.condition.read(stream):
                self.bodies[0].run(stream)
            return
        word = self.condition.read(stream)
        number = word if self.form is Form.SWITCH else int(not word)
        if number < len(self.bodies):
            self.bodies[number].run(stream)

    def all_bodies(self) -> Iterator[Body]:
        """Its own, and those of the conditional nodes in them."""
        for body in self.bodies:
            yield body
            for inner in choices(body.snapshot.works).values():
                yield from inner.all_bodies()

    def body_of(self, node: Node) -> Body | None:
        return next((body for body in self.all_bodies() if node in body.snapshot.last), None)

    def edited(self, node: Node, edit: Callable[[Body, int], Body]) -> Work:
        """Its work, with `edit` applied to the body that has the node, at any depth."""

        def visit(body: Body) -> Body:
            if node in body.snapshot.last:
                return edit(body, body.snapshot.index(node))
            for index, inner in choices(body.snapshot.works).items():
                if inner.body_of(node) is not None:
                    return body.changed({index: inner.edited(node, edit)}, body.disabled)
            return body

        return Choice(self.condition, self.form, [*map(visit, self.bodies)]).work()

    def updated(self, other: Choice, node: Node) -> Work:
        """Its work, with the parameters of another of the same shape."""
        if (other.form, len(other.bodies)) != (self.form, len(self.bodies)):
            raise mismatch(Difference.PARAMETERS, node, f"{node!r} has another type or size")
        bodies = [
            body.changed(body.snapshot.changes(theirs.snapshot), body.disabled)
            for body, theirs in zip(self.bodies, other.bodies, strict=True)
        ]
        return Choice(other.condition, self.form, bodies).work()


def choices(works: Sequence[Work]) -> dict[int, Choice]:
    """Those among a snapshot's works, by position."""
    kind = NodeType.CONDITIONAL
    return {index: work.given for index, work in enumerate(works) if work.type is kind}
