"""How an executable runs: native command lists, and the streams that keep them in order.

Most graphs are one list, submitted to the launch stream. Event nodes and other devices add
segments, which run on the launch stream where they can and otherwise on private streams.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from anyhip.backend.seam import Replay, Step
from anyhip.base.clock import Resource
from anyhip.base.commands import Command, Run
from anyhip.graph.memory.blocks import is_temporary
from anyhip.graph.partition import partition
from anyhip.graph.work import NodeType, Work
from anyhip.memory.copies.routing import route
from anyhip.runtime.device import Device
from anyhip.runtime.driving import Driver
from anyhip.runtime.event import Event
from anyhip.runtime.stream import Point, Stream

_MAX_STREAMS = 16  # For each device. Further segments queue behind unrelated ones.
_new_tuple = tuple.__new__  # Several times faster than a named tuple's own constructor.
_EVENTS = NodeType.EVENT_WAIT, NodeType.EVENT_RECORD


class Segment:
    """Steps of one device that run as a unit, or one event node."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.steps: list[Step] = []
        self.event: Work | None = None
        self.stream_index = 0  # Number 0 is the launch stream, if that is of the right device.
        self.waits: list[Segment] = []  # The segments on other streams that it follows.
        self.is_awaited = False
        self.replay: Replay | None = None
        self._run: Run | None = None

    def change(self, index: int, command: Command | None) -> None:
        assert self.replay is not None
        self.replay.update(index, command)
        self.steps[index] = Step(command, self.steps[index].after)
        self._run = None

    def run(self) -> Run:
        """The command that runs the steps. It keeps alive what they use until it has finished."""
        if self._run is None:
            resources: dict[Resource, None] = {}
            owners = []
            for command, _ in self.steps:
                if command is not None:
                    if command.resources:
                        resources.update(dict.fromkeys(command.resources))
                    if command.owner is not None:
                        owners.append(command.owner)
            used = [resource for resource in resources if not is_temporary(resource)]
            self._run = Run(self.replay, used or None, owners or None)
        return self._run


class Schedule:
    """Given a `target`, it runs there all the work that was made for another device."""

    def __init__(
        self,
        works: Sequence[Work],
        after: Sequence[tuple[int, ...]],
        disabled: Collection[int],
        target: Device | None,
    ) -> None:
        self._target = target
        self._starts = [0]  # Work n became the steps from entry n up to the next entry.
        self._events: dict[int, Work] = {}
        steps, devices = self._expand(works, after)
        self._segments: list[Segment] = []
        self._slots: list[tuple[Segment, int]] = []  # Where each step went, if there was a cut.
        self._side_streams: list[Stream | None] = [None]
        if self._events or len(set(devices)) > 1:
            self._cut(steps, devices)
        elif steps:
            segment = Segment(devices[0])
            segment.steps = steps
            self._segments = [segment]
        self._types = [type(step[0]) for step in steps]  # A change has to keep them.
        try:
            for segment in self._segments:
                if segment.event is None:
                    segment.replay = segment.device.backend.instantiate(segment.steps)
            self.patch({index: works[index] for index in disabled}, disabled)
        except BaseException:
            self.close()
            raise

    def _expand(
        self, works: Sequence[Work], after: Sequence[tuple[int, ...]]
    ) -> tuple[list[Step], list[Device]]:
        steps: list[Step] = []
        devices: list[Device] = []
        ends: list[tuple[int, ...]] = []  # For each work, the step that ends it, if any.
        for index, work in enumerate(works):
            parents = after[index]
            if len(parents) == 1:
                previous = ends[parents[0]]
            else:
                previous = tuple(sorted({step for parent in parents for step in ends[parent]}))
            start = len(steps)
            if _acts(work):
                legs = _route(work, self._target)
                if work.device is None:
                    self._events[start] = work
            else:  # Work with no command needs a step only to join several others.
                legs = [(devices[previous[0]], None)] if len(previous) > 1 else []
            for device, command in legs:
                steps.append(_new_tuple(Step, (command, previous)))
                previous = (len(devices),)
                devices.append(device)
            ends.append(previous)
            self._starts.append(len(steps))
        return steps, devices

    def _cut(self, steps: list[Step], devices: list[Device]) -> None:
        slots: dict[int, tuple[Segment, int]] = {}
        tips: dict[int, Segment] = {}  # The last segment of each stream, the latest last.
        for group in partition([step.after for step in steps], devices, set(self._events)):
            segment = Segment(devices[group[0]])
            segment.event = self._events.get(group[0])
            parents: dict[Segment, None] = {}
            for index in group:
                earlier = [slots[parent] for parent in steps[index].after]
                parents.update((other, None) for other, _ in earlier if other is not segment)
                inside = tuple(position for other, position in earlier if other is segment)
                slots[index] = segment, len(segment.steps)
                segment.steps.append(Step(steps[index].command, inside))
            segment.stream_index = _choose_stream(segment.device, parents, tips)
            tips.pop(segment.stream_index, None)
            tips[segment.stream_index] = segment
            segment.waits = [
                other for other in parents if other.stream_index != segment.stream_index
            ]
            for other in segment.waits:
                other.is_awaited = True
            self._segments.append(segment)
        self._slots = [slots[index] for index in range(len(steps))]
        self._side_streams = [None] * len(tips)

    def patch(self, changes: Mapping[int, Work], disabled: Collection[int]) -> bool:
        """Put in other works. False, with nothing changed, if they need another schedule."""
        routes = {
            index: _route(work, self._target) for index, work in changes.items() if _acts(work)
        }
        for index, legs in routes.items():
            present = [self._slot(step)[0].device for step in self._steps_of(index)]
            if [device for device, _ in legs] != present or any(
                type(command) is not self._types[step]
                for (_, command), step in zip(legs, self._steps_of(index), strict=True)
            ):
                return False
        for index, legs in routes.items():
            for (_, command), step in zip(legs, self._steps_of(index), strict=True):
                segment, position = self._slot(step)
                if segment.event is not None:
                    segment.event = changes[index]
                else:
                    segment.change(position, None if index in disabled else command)
        return True

    def _slot(self, step: int) -> tuple[Segment, int]:
        return self._slots[step] if self._slots else (self._segments[0], step)

    def _steps_of(self, index: int) -> range:
        return range(self._starts[index], self._starts[index + 1])

    def whole(self, device: Device) -> Run | None:
        """The one command that does everything on a stream of this device, if there is one."""
        if len(self._segments) == 1:
            segment = self._segments[0]
            if segment.device is device and segment.event is None:
                return segment.run()
        return None

    def launch(self, stream: Stream) -> None:
        """Run everything after the stream's earlier work, and before its later work (GRAPH-2)."""
        stream.join_implicit()
        runners: dict[int, Stream] = {}
        if self._segments and self._segments[0].device is stream.device:
            runners[0] = stream
        start = stream.point(False) if len(runners) < len(self._side_streams) else None
        points: dict[Segment, Point] = {}
        try:
            for segment in self._segments:
                runner = runners.get(segment.stream_index)
                if runner is None:
                    assert start is not None
                    runner = runners[segment.stream_index] = self._side_stream(segment)
                    runner.follow(start)
                for other in segment.waits:
                    runner.follow(points[other])
                if segment.event is None:
                    runner.submit(segment.run())
                else:
                    pass_event(segment.event, runner)
                if segment.is_awaited:
                    points[segment] = runner.point(False)
        finally:
            for runner in runners.values():
                if runner is not stream:
                    stream.follow(runner.point(False))

    def _side_stream(self, segment: Segment) -> Stream:
        runner = self._side_streams[segment.stream_index]
        if runner is None or runner.destroyed:  # A device reset destroys them.
            runner = self._side_streams[segment.stream_index] = segment.device.create_stream(
                blocking=False
            )
        return runner

    def close(self) -> None:
        """Free it without waiting. Launches in flight still finish."""
        for segment in self._segments:
            if segment.replay is not None:
                segment.replay.close()
        for runner in self._side_streams:
            if runner is not None:
                runner.close()


def legs_of(work: Work, target: Device | None) -> list[tuple[Device, Any]]:
    """The commands that do the work in turn, each with its device. An event's is None."""
    return _route(work, target) if _acts(work) else []


def _route(work: Work, target: Device | None) -> list[tuple[Device, Any]]:
    if work.device is None:  # An event.
        return [(work.value.device, None)]
    device = target or work.device
    command = work.value
    if work.places:
        return list(route(command, device))
    if device is not work.device and work.type is NodeType.KERNEL:
        command = command.kernel.launch(device, command.shape, command.arguments, command.resources)
    if command.owner is not None and type(command.owner) is Driver:
        command = command.owner.host_call(command)
    return [(device, command)]


def _acts(work: Work) -> bool:
    return work.device is not None or work.type in _EVENTS


def _choose_stream(
    device: Device, parents: Collection[Segment], tips: Mapping[int, Segment]
) -> int:
    """A stream that ends in one of the parents, else a new one, else the longest unused."""
    indices = [index for index, tip in tips.items() if tip.device is device]
    continued = [index for index in indices if tips[index] in parents]
    if continued:
        return min(continued)
    return len(tips) if len(indices) < _MAX_STREAMS else indices[0]


def pass_event(work: Work, stream: Stream) -> None:
    event: Event = work.value
    if work.type is NodeType.EVENT_RECORD:
        event.record(stream)
    elif event.captured is None:
        event.order(stream)
