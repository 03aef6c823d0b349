"""Command lists as native CUDA graphs."""

from __future__ import annotations

from collections.abc import Sequence

from anyhip.backend.cuda.bindings import Context, Graph, NativeQueue
from anyhip.backend.cuda.partition import cut, is_native
from anyhip.backend.cuda.split_copies import split
from anyhip.backend.seam import Fence, Step
from anyhip.base.commands import Command, Copy, Fill, Launch
from anyhip.base.library_call import LibraryCall
from anyhip.base.lock import Lock


class _Built:
    """The native graph of some steps, and the nodes that each step became."""

    def __init__(self, context: Context, steps: dict[int, Step]) -> None:
        self.graph = Graph(context)
        self._steps = steps
        self._ends: dict[int, int] = {}  # The node that a step's successors follow.
        self._pieces: dict[int, list[int]] = {}  # The nodes of each copy and fill.
        self._disabled: set[int] = set()
        for index, step in steps.items():
            command, earlier = step
            after = [self._ends[each] for each in earlier if each in self._ends]
            if isinstance(command, Launch):
                self._ends[index] = self.graph.add(command, after)
            elif isinstance(command, LibraryCall):
                self._ends[index] = command.native.add_to(self.graph, after)
            else:
                self._ends[index] = self._add_pieces(index, command, after)
        self.graph.instantiate()

    def _add_pieces(self, index: int, command: Command | None, after: list[int]) -> int:
        nodes = self._pieces[index] = []
        for piece in _pieces(command):
            nodes.append(self.graph.add(piece, nodes[-1:] or after))
        return nodes[-1] if nodes else self.graph.add(None, after)

    def patch(self, index: int, command: Command | None) -> bool:
        """Change a step in place. If that fails, the graph must not be launched again."""
        before = self._steps[index].command
        if self.graph.held_back() or LibraryCall in (type(command), type(before)):
            return False
        if index in self._pieces:
            # Disabling a fill's node can lose the fill after it, so only kernels are disabled.
            nodes, pieces = self._pieces[index], _pieces(command)
            return len(pieces) == len(nodes) and all(map(self.graph.patch, nodes, pieces))
        node = self._ends[index]
        if command is None:
            self._disabled.add(index)
            return self.graph.enable(node, False)
        if _is_cooperative(command) != _is_cooperative(before):
            return False
        if index in self._disabled:
            self._disabled.remove(index)
            if not self.graph.enable(node, True):
                return False
        return self.graph.patch(node, command)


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
        self._lock = Lock()  # Keeps an update from changing a graph that is being launched.
        self._steps = list(steps)
        self._branches: list[NativeQueue] = []  # Branch 0 is the launch's own queue.
        self._cut()
        self._build()

    def _cut(self) -> None:
        self._parts = cut(self._steps)
        self._part_of = [0] * len(self._steps)
        for number, part in enumerate(self._parts[1:], 1):
            for index in part.steps:
                self._part_of[index] = number
        self._built: dict[int, _Built] = {}
        self._is_cut = True

    def _build(self) -> None:
        if not self._is_cut:
            self._cut()
        for number, part in enumerate(self._parts):
            if part.native and number not in self._built:
                self._built[number] = _Built(
                    self._context, {at: self._steps[at] for at in part.steps}
                )
            if part.branch > len(self._branches):
                self._branches.append(NativeQueue(self._context, 0, False, 0))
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
                self._launch_parts([queue, *self._branches])

    def _launch_parts(self, branches: list[NativeQueue]) -> None:
        start = branches[0].signal(False)
        fences: list[Fence] = []
        ends: dict[int, Fence] = {}
        for number, part in enumerate(self._parts):
            branch = branches[part.branch]
            if part.branch and not part.after:
                branch.wait(start)
            for earlier in part.after:
                if self._parts[earlier].branch != part.branch:
                    branch.wait(fences[earlier])
            if part.native:
                branch.run(self._built[number].graph)
            elif (command := self._steps[part.steps[0]].command) is not None:
                branch.submit(command)
            fences.append(branch.signal(False))
            if part.branch:
                ends[part.branch] = fences[-1]
        for fence in ends.values():
            branches[0].wait(fence)

    def close(self) -> None:
        with self._lock:
            self._built.clear()
            self._is_built = False
            while self._branches:
                self._branches.pop().close()
