"""Executable graphs: snapshots that launch, and whose parameters can change in place.

Locks: an executable's lock is held across each launch and each update. The lock of graph memory
and streams' locks are requested under it, in that order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Set
from functools import partial

from anyhip.base.commands import Run, python_call
from anyhip.base.errors import InvalidValueError, NotSupportedError
from anyhip.base.lock import Lock
from anyhip.graph.conditions import Body, Condition, choices
from anyhip.graph.hooks import GRAPH_HOOKS, Runner
from anyhip.graph.memory.addresses import AddressPlanner
from anyhip.graph.memory.blocks import LaunchMemory, names_unmapped_memory
from anyhip.graph.model import Graph, Node
from anyhip.graph.schedule import Schedule
from anyhip.graph.snapshot import Snapshot, UpdateError, check_successor
from anyhip.graph.user_objects import UserObject, release_each, retain_each
from anyhip.graph.work import NodeType, Work
from anyhip.runtime.device import Device
from anyhip.runtime.hooks import HOOKS
from anyhip.runtime.module import Module
from anyhip.runtime.stream import Point, Stream


class Executable:
    """With `movable`, a graph of one device runs on the device of its launch stream (GRAPH-6)."""

    def __init__(self, graph: Graph, auto_free: bool = False, movable: bool = True) -> None:
        self.auto_free = auto_free
        self.flags = 0  # What the C API was given.
        self._lock = Lock()
        self._closed = False
        self._disabled: set[int] = set()
        self._schedules: dict[Device | None, Runner] = {}
        self._planner: AddressPlanner | None = None
        self._memory: LaunchMemory | None = None
        self._objects: list[UserObject] = []
        self._conditions: list[Condition] = []
        # The latest launch. If `_run` is set, it is all that another there has to submit.
        self._stream: Stream | None = None
        self._count = 0
        self._point: Point | None = None
        self._changes_streams = HOOKS.exact_order  # Then clocks must show GRAPH-2.
        self._run: Run | None = None
        with graph.lock:
            snapshot = self._snapshot = Snapshot(graph)
            conditions = self._checked_conditions(graph)
            self._check_memory(graph)
            self._adopt_memory(graph)
            self._adopt_conditions(conditions)
        movable = movable and not graph.conditions
        devices = snapshot.devices() if movable else set()
        self._home = devices.pop() if len(devices) == 1 else None
        self._adopt_objects(snapshot)
        # Back ends refuse copies of graph memory until a launch has mapped it.
        if not names_unmapped_memory(snapshot.works):
            try:
                self._schedule(self._home)
            except BaseException:
                self.close()
                raise

    # Launching

    def launch(self, stream: Stream) -> None:
        self._lock.acquire()
        try:
            if stream is self._stream and stream.capture is None and self._repeat(stream):
                self._count = stream.count
                self._point = None
            else:
                self._launch(stream)
        finally:
            self._lock.release()

    def _repeat(self, stream: Stream) -> bool:
        if self._run is None:
            return False
        if self._memory is not None:
            return self._memory.repeat(stream, self._run)
        stream.submit(self._run)
        return True

    def _launch(self, stream: Stream) -> None:
        self._admit(stream, "hipGraphLaunch")
        if self._memory is None:
            self._submit(stream)
        else:
            self._memory.launch(stream, self.auto_free, partial(self._submit, stream))

    def upload(self, stream: Stream) -> None:
        """Do now what the first launch on this stream would have to prepare."""
        with self._lock:
            self._admit(stream, "hipGraphUpload")
            if self._memory is not None:
                self._memory.prepare(stream, partial(self._schedule, stream.device))
            elif not names_unmapped_memory(self._snapshot.works):
                self._schedule(stream.device)

    def _admit(self, stream: Stream, call: str) -> None:
        self._require_open()
        if stream.capture is not None:
            stream.capture.refuse(call)
        stream.join_implicit()

    def _submit(self, stream: Stream) -> None:
        schedule = self._schedule(stream.device)
        previous = self._stream
        if previous is not None and previous is not stream:  # Launches never overlap (GRAPH-2).
            self._changes_streams = True
            if self._point is None and previous.count > self._count:
                stream.wait_privately(previous, self._count)
            else:
                stream.follow(self._point or previous.point(False))
        for condition in self._conditions:
            condition.reset(stream)
        run = schedule.whole(stream.device)
        if run is None:
            schedule.launch(stream)
        else:
            stream.submit(run)
        if self._objects:  # Each launch holds references until it ends (UOBJ-5).
            retain_each(self._objects)
            stream.submit(python_call(partial(release_each, self._objects)))
        self._stream, self._count = stream, stream.count
        # Marking a launch's end costs time, so a graph that stays on one stream stops doing it.
        self._point = stream.point(False) if previous is None or self._changes_streams else None
        self._run = None if self._changes_streams or self._objects or self._conditions else run

    def _schedule(self, device: Device | None) -> Runner:
        target = None if device is self._home or self._home is None else device
        schedule = self._schedules.get(target)
        if schedule is None:
            snapshot = self._snapshot
            _require_loaded(snapshot.works)
            make = GRAPH_HOOKS.make_runner or Schedule
            schedule = make(snapshot.works, snapshot.after, self._disabled, target)
            self._schedules[target] = schedule
        return schedule

    # Changing

    def work(self, node: Node) -> Work:
        """What later launches do for the node."""
        snapshot, _ = self._part_with(node)
        return snapshot.works[snapshot.index(node)]

    def _part_with(self, node: Node) -> tuple[Snapshot, Set[int]]:
        """The snapshot that has the node, which may be a body's, and its disabled entries."""
        if node not in self._snapshot.last:
            for choice in choices(self._snapshot.works).values():
                if (body := choice.body_of(node)) is not None:
                    return body.snapshot, body.disabled
        return self._snapshot, self._disabled

    def _edit_body(self, node: Node, edit: Callable[[Body, int], Body]) -> None:
        for index, choice in choices(self._snapshot.works).items():
            if choice.body_of(node) is not None:
                self._change({index: choice.edited(node, edit)})

    def set_work(self, node: Node, work: Work) -> None:
        with self._lock:
            node.require(work.type)
            try:
                check_successor(self.work(node), work, node)
            except UpdateError as error:
                raise InvalidValueError(error.args[0]) from None
            if node in self._snapshot.last:
                self._change({self._snapshot.index(node): work})
            else:
                self._edit_body(node, lambda body, at: body.changed({at: work}, body.disabled))

    def set_child(self, node: Node, graph: Graph) -> None:
        """Give a child graph's nodes the parameters of a graph of the same shape."""
        node.require(NodeType.GRAPH)
        other = Snapshot(graph)
        with self._lock:
            try:
                changes = self._snapshot.changes(other, node)
            except UpdateError as error:
                raise InvalidValueError(error.args[0]) from None
            self._change(changes)
            added = [each for each in other.objects if each not in self._objects]
            retain_each(added)
            self._objects = self._objects + added

    def update(self, graph: Graph) -> None:
        """Take the parameters of a graph of the same shape (GRAPH-13)."""
        with graph.lock, self._lock:
            other = Snapshot(graph)
            changes = self._snapshot.changes(other)
            conditions = self._checked_conditions(graph)
            self._check_memory(graph)
            self._change(changes)
            self._adopt_conditions(conditions)
            self._adopt_memory(graph)
            dropped = self._adopt_objects(other)
        release_each(dropped)

    def is_enabled(self, node: Node) -> bool:
        return self._switchable(node) not in self._part_with(node)[1]

    def set_enabled(self, node: Node, enabled: bool) -> None:
        with self._lock:
            index = self._switchable(node)
            if enabled == self.is_enabled(node):
                return
            if node in self._snapshot.last:
                self._change({index: self._snapshot.works[index]}, self._disabled ^ {index})
            else:
                self._edit_body(node, lambda body, at: body.changed({}, body.disabled ^ {at}))

    def _switchable(self, node: Node) -> int:
        index = self._part_with(node)[0].index(node)
        if node.work.type not in (NodeType.KERNEL, NodeType.MEMCPY, NodeType.MEMSET):
            raise InvalidValueError(
                f"only kernels, copies and memsets can be disabled, not {node!r}"
            )
        return index

    def _change(self, changes: Mapping[int, Work], disabled: set[int] | None = None) -> None:
        """A schedule that cannot be patched is dropped, and the next launch builds another."""
        self._require_open()
        _require_loaded(changes.values())
        self._run = None
        if disabled is None:
            disabled = self._disabled
        is_unmapped = names_unmapped_memory(changes.values()) or (
            self._memory is not None and not self._memory.is_mapped()
        )
        try:
            for target, schedule in list(self._schedules.items()):
                if is_unmapped or not schedule.patch(changes, disabled):
                    self._schedules.pop(target).close()
        except BaseException:
            self._drop_schedules()
            raise
        self._disabled = disabled
        for index, work in changes.items():
            self._snapshot.works[index] = work

    # What it holds

    def forget(self, module: Module) -> None:
        """The module is being unloaded, so launches that would run its code must fail."""
        if module in _modules(self._snapshot.works):
            with self._lock:
                self._run = None
                self._drop_schedules()

    def _check_memory(self, graph: Graph) -> None:
        planner = graph.planner
        if planner is not None and planner is not self._planner and planner.instantiated:
            raise NotSupportedError(
                "a graph with allocation or free nodes has one executable at most: "
                "destroy the other first"
            )

    def _adopt_memory(self, graph: Graph | None) -> None:
        planner = None if graph is None else graph.planner
        if planner is self._planner:
            return
        if self._planner is not None and self._memory is not None:
            self._planner.instantiated = False
            self._memory.close()
        self._planner, self._memory = planner, None
        if planner is not None:
            planner.instantiated = True
            self._memory = LaunchMemory(self._snapshot.works)

    def _checked_conditions(self, graph: Graph) -> list[Condition]:
        if not graph.conditions:
            return []
        conditions = [each for part in graph.family() for each in part.conditions.values()]
        if not all(each.has_node for each in conditions):
            raise InvalidValueError("the graph has a condition that no conditional node uses")
        if any(each.has_executable and each not in self._conditions for each in conditions):
            raise NotSupportedError(
                "a graph with conditional nodes has one executable at most: destroy the other first"
            )
        return conditions

    def _adopt_conditions(self, conditions: list[Condition]) -> None:
        for each in [*self._conditions, *conditions]:
            each.has_executable = each in conditions
        self._conditions = conditions

    def _adopt_objects(self, snapshot: Snapshot) -> list[UserObject]:
        """Hold the snapshot's user objects, and return those to release outside the lock."""
        retain_each(snapshot.objects)
        dropped, self._objects = self._objects, list(snapshot.objects)
        return dropped

    def _drop_schedules(self) -> None:
        while self._schedules:
            self._schedules.popitem()[1].close()

    def _require_open(self) -> None:
        if self._closed:
            raise InvalidValueError("the executable graph was destroyed")

    def close(self) -> None:
        """Free it without waiting. Launches in flight still finish (GRAPH-1)."""
        with self._lock:
            self._closed = True
            self._run = None
            self._drop_schedules()
            self._adopt_memory(None)
            self._adopt_conditions([])
            dropped, self._objects = self._objects, []
        release_each(dropped)


def _modules(works: Iterable[Work]) -> set[Module]:
    works = list(works)
    for choice in choices(works).values():
        works += [work for body in choice.all_bodies() for work in body.snapshot.works]
    kind = NodeType.KERNEL
    return {kernel.module for kernel in {work.value.kernel for work in works if work.type is kind}}


def _require_loaded(works: Iterable[Work]) -> None:
    for module in _modules(works):
        module.require_loaded()
