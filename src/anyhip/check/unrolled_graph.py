"""Runs a graph node by node, on streams whose clocks hold exactly the graph's edges."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from anyhip.graph.schedule import legs_of, pass_event
from anyhip.graph.work import NodeType, Work
from anyhip.runtime.device import Device
from anyhip.runtime.stream import Point, Stream
from anyhip.space.allocation import Allocation


class Watcher(Protocol):
    def launching(self, stream: Stream, branches: list[Stream]) -> None: ...
    def entering(self, branch: Stream, work: Work) -> None: ...
    def allocated(self, allocation: Allocation, stream: Stream) -> None: ...
    def freed(self, allocation: Allocation, stream: Stream, after_uses: bool) -> None: ...


class Step(NamedTuple):
    work: Work
    command: Any
    branch: int
    waits: list[int]  # Steps on other branches.


class Unrolled:
    """A graph's `Runner`. A branch is a chain of the graph, so its own order adds no edge."""

    def __init__(
        self,
        watcher: Watcher,
        works: Sequence[Work],
        after: Sequence[tuple[int, ...]],
        disabled: Collection[int],
        target: Device | None,
    ) -> None:
        self._watcher = watcher
        self._steps: list[Step] = []
        self._devices: list[Device | None] = []  # Of each branch. With None, any will do.
        self._branches: list[Stream] = []
        tips: set[int] = set()
        ends: list[int] = []
        for index, (work, parents) in enumerate(zip(works, after, strict=True)):
            earlier = [ends[parent] for parent in parents]
            legs: list[tuple[Device | None, Any]] = []
            if index not in disabled:
                legs += legs_of(work, target)
            for device, command in legs or [(None, None)]:
                self._add(work, device, command, earlier, tips)
                earlier = [len(self._steps) - 1]
            ends.append(earlier[0])
        self._awaited = {step for each in self._steps for step in each.waits}

    def _add(
        self, work: Work, device: Device | None, command: Any, earlier: list[int], tips: set[int]
    ) -> None:
        for parent in tips.intersection(earlier):
            branch = self._steps[parent].branch
            if device is None or self._devices[branch] in (device, None):
                tips.remove(parent)
                break
        else:
            branch = len(self._devices)
            self._devices.append(None)
        self._devices[branch] = self._devices[branch] or device
        waits = [step for step in earlier if self._steps[step].branch != branch]
        tips.add(len(self._steps))
        self._steps.append(Step(work, command, branch, waits))

    def whole(self, device: Device) -> None:
        """No one command does everything."""

    def patch(self, changes: Mapping[int, Work], disabled: Collection[int]) -> bool:
        return False

    def launch(self, stream: Stream) -> None:
        stream.join_implicit()
        if not self._branches or any(each.destroyed for each in self._branches):  # By a reset.
            self.close()
            devices = [device or stream.device for device in self._devices]
            self._branches = [device.create_stream(blocking=False) for device in devices]
        self._watcher.launching(stream, self._branches)
        start, points = stream.point(False), dict[int, Point]()
        for branch in self._branches:
            branch.follow(start)
        try:
            for index, step in enumerate(self._steps):
                branch = self._branches[step.branch]
                for other in step.waits:
                    branch.follow(points[other])
                self._run(step, branch)
                if index in self._awaited:
                    points[index] = branch.point(False)
        finally:
            for branch in self._branches:
                stream.follow(branch.point(False))

    def _run(self, step: Step, branch: Stream) -> None:
        work = step.work
        self._watcher.entering(branch, work)
        if step.command is not None:
            branch.submit(step.command)
        elif work.type in (NodeType.EVENT_WAIT, NodeType.EVENT_RECORD):
            pass_event(work, branch)
        elif work.type is NodeType.MEM_ALLOC:
            branch.tick()
            self._watcher.allocated(work.value, branch)
        elif work.type is NodeType.MEM_FREE:
            branch.tick()
            self._watcher.freed(work.value, branch, False)

    def close(self) -> None:
        for branch in self._branches:
            branch.close()
