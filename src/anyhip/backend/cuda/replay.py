"""Command lists as native CUDA graphs."""

from __future__ import annotations

from collections.abc import Sequence

from anyhip.backend.cuda.boxes import split
from anyhip.backend.cuda.native import Context, Graph, NativeQueue
from anyhip.backend.cuda.plan import cut, is_native
from anyhip.backend.seam import Fence, Step
from anyhip.base.commands import Command, Copy, Fill, Launch
from anyhip.base.lock import Lock


class _Built:
    """The native graph of some steps, and the nodes that each step became."""

    def __init__(self, context: Context, steps: Sequence[Step], indices: list[int]) -> None:
        self.graph = graph = Graph(context)
        self._nodes: dict[int, list[int]] = {}
        self._disabled: set[int] = set()
        self._cooperative = {index for index in indices if _is_cooperative(steps[index].command)}
        ends: dict[int, int] = {}
        for index in indices:
            command, earlier = steps[index]
            after = [ends[each] for each in earlier if each in ends]
            nodes = self._nodes[index] = []
            for piece in (command,) if isinstance(command, Launch) else _pieces(command):
                after = [graph.add(piece, after)]
                nodes += after
            ends[index] = after[0] if nodes else graph.add(None, after)
        graph.instantiate()

    def patch(self, index: int, command: Command | None) -> bool:
        """Change a step in place. If that fails, the graph must not be launched again."""
        graph, nodes, pieces = self.graph, self._nodes[index], _pieces(command)
        if graph.held_back():
            return False
        if not pieces:
            self._disabled.add(index)
            return all(graph.enable(node, False) for node in nodes)
        if len(pieces) != len(nodes) or _is_cooperative(command) != (index in self._cooperative):
            return False
        if index in self._disabled:
            self._disabled.remove(index)
            if not all(graph.enable(node, True) for node in nodes):
                return False
        return all(map(graph.patch, nodes, pieces))


def _pieces(command: Command | None) -> Sequence[Command]:
    if isinstance(command, (Copy, Fill)):
        return split(command)
    return () if command is None else (command,)


def _is_cooperative(command: Command | None) -> bool:
    return isinstance(command, Launch) and command.shape.cooperative


class CudaReplay:
    """What the driver cannot patch is built again at the next launch, once for all updates."""

    def __init__(self, context: Context, steps: Sequence[Step]) -> None:
        self._context = context
        self._lock = Lock()  # Keeps a patch from coming between a launch's check and its call.
        self._steps = list(steps)
        self._lanes: list[NativeQueue] = []  # Beside the launch's own queue, which is lane 0.
        self._cut()
        self._build()

    def _cut(self) -> None:
        self._parts = cut(self._steps)
        self._part_of = {
            index: number for number, part in enumerate(self._parts) for index in part.steps
        }
        self._built: dict[int, _Built] = {}
        self._is_cut = True

    def _build(self) -> None:
        if not self._is_cut:
            self._cut()
        for number, part in enumerate(self._parts):
            if part.native and number not in self._built:
                self._built[number] = _Built(self._context, self._steps, part.steps)
            if part.lane > len(self._lanes):
                self._lanes.append(NativeQueue(self._context, 0, False, 0))
        self._is_built = True

    def update(self, index: int, command: Command | None) -> None:
        with self._lock:
            number = self._part_of[index]
            built = self._built.get(number)
            if not is_native(command):
                if self._parts[number].native:  # The step was disabled when the list was cut.
                    self._is_cut = self._is_built = False
            elif built is not None and not built.patch(index, command):
                del self._built[number]
                self._is_built = False
            self._steps[index] = Step(command, self._steps[index].after)

    def launch(self, queue: NativeQueue) -> None:
        with self._lock:
            if not self._is_built:
                self._build()
            if len(self._parts) == 1 and self._built:
                queue.run(self._built[0].graph)
            else:
                self._launch_parts([queue, *self._lanes])

    def _launch_parts(self, lanes: list[NativeQueue]) -> None:
        start = lanes[0].signal(False)
        fences: list[Fence] = []
        ends: dict[int, Fence] = {}
        for number, part in enumerate(self._parts):
            lane = lanes[part.lane]
            if part.lane and not part.after:
                lane.wait(start)
            for earlier in part.after:
                if self._parts[earlier].lane != part.lane:
                    lane.wait(fences[earlier])
            if part.native:
                lane.run(self._built[number].graph)
            elif (command := self._steps[part.steps[0]].command) is not None:
                lane.submit(command)
            fences.append(lane.signal(False))
            if part.lane:
                ends[part.lane] = fences[-1]
        for fence in ends.values():
            lanes[0].wait(fence)

    def close(self) -> None:
        with self._lock:
            self._built.clear()
            self._is_built = False
            while self._lanes:
                self._lanes.pop().close()
