"""Work as values.

A stream hands a command to its queue or, while capturing, to a graph, whose node keeps the same
value. Commands are not changed once submitted. Addresses are plain integers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any

from anyhip.base.callback import as_host_function
from anyhip.base.clock import Resource


class Function:
    """A kernel loaded on one device. Back ends subclass it."""

    signature: Any  # A `compiler.signature.Signature`, which the back end sets.

    def __init__(
        self, handle: int, max_threads: int, static_shared: int, registers: int, local_bytes: int
    ) -> None:
        self.handle = handle  # What the back end's queue launches.
        self.max_threads = max_threads
        self.static_shared = static_shared
        self.registers = registers
        self.local_bytes = local_bytes

    def resident_blocks(self, threads: int, shared: int) -> int:
        """How many blocks of this shape one multiprocessor runs at once."""
        raise NotImplementedError


class Shape:
    """The extent of a launch. Both sizes count along x, y and z; `shared` is dynamic bytes."""

    def __init__(self) -> None:
        self.grid_x = self.grid_y = self.grid_z = 1
        self.block_x = self.block_y = self.block_z = 1
        self.shared = 0
        self.cooperative = False

    @property
    def grid(self) -> tuple[int, int, int]:
        return self.grid_x, self.grid_y, self.grid_z

    @property
    def block(self) -> tuple[int, int, int]:
        return self.block_x, self.block_y, self.block_z


def make_shape(
    grid_x: int,
    grid_y: int,
    grid_z: int,
    block_x: int,
    block_y: int,
    block_z: int,
    shared: int,
    cooperative: bool,
) -> Shape:
    shape = Shape.__new__(Shape)
    shape.grid_x, shape.grid_y, shape.grid_z = grid_x, grid_y, grid_z
    shape.block_x, shape.block_y, shape.block_z = block_x, block_y, block_z
    shape.shared = shared
    shape.cooperative = cooperative
    return shape


class Command:
    """One step of a stream or a graph."""

    def __init__(self, resources: Sequence[Resource] | None = None, owner: object = None) -> None:
        # Each is touched when the command is submitted. A graph keeps them alive.
        self.resources = None if resources is None else list(resources)
        # The stream keeps this alive until the command has finished.
        self.owner = owner


class Launch(Command):
    """Run `function`. `arguments` holds the parameters as one C struct would."""

    kernel: Any  # The runtime's kernel, which finds `function` for any device.
    function: Function
    shape: Shape
    arguments: bytes


def make_launch(
    kernel: object,
    function: Function,
    shape: Shape,
    arguments: bytes,
    resources: list[Resource] | None,
) -> Launch:
    launch = Launch.__new__(Launch)
    launch.kernel = kernel
    launch.function = function
    launch.shape = shape
    launch.arguments = arguments
    launch.resources = resources
    launch.owner = None
    return launch


class Copy(Command):
    """Copy `depth` slices of `height` rows of `width` bytes. A pitch is a step in bytes."""

    def __init__(
        self,
        target: int,
        source: int,
        width: int,
        height: int = 1,
        depth: int = 1,
        target_pitches: tuple[int, int] = (0, 0),
        source_pitches: tuple[int, int] = (0, 0),
        resources: Sequence[Resource] | None = None,
        owner: object = None,
    ) -> None:
        Command.__init__(self, resources, owner)
        self.target, self.source = target, source
        self.width, self.height, self.depth = width, height, depth
        self.target_row, self.target_slice = target_pitches
        self.source_row, self.source_slice = source_pitches


def make_row(
    target: int, source: int, width: int, resources: list[Resource] | None, owner: object
) -> Copy:
    """A copy of one dimension, in a fraction of the constructor's time."""
    copy = Copy.__new__(Copy)
    copy.target, copy.source = target, source
    copy.width, copy.height, copy.depth = width, 1, 1
    copy.target_row = copy.target_slice = copy.source_row = copy.source_slice = 0
    copy.resources, copy.owner = resources, owner
    return copy


class Fill(Command):
    """Set rows of `width` bytes to repeats of `value`, which is `element` bytes: 1, 2 or 4."""

    def __init__(
        self,
        target: int,
        value: int,
        element: int,
        width: int,
        height: int = 1,
        depth: int = 1,
        pitches: tuple[int, int] = (0, 0),
        resources: Sequence[Resource] | None = None,
    ) -> None:
        Command.__init__(self, resources)
        self.target, self.value, self.element = target, value, element
        self.width, self.height, self.depth = width, height, depth
        self.target_row, self.target_slice = pitches


class HostCall(Command):
    """Call the C function `void function(void* argument)`. It may block for any time."""

    def __init__(self, function: int, argument: int, owner: object = None) -> None:
        Command.__init__(self, None, owner)
        self.function, self.argument = function, argument


def python_call(function: Callable[[], object]) -> HostCall:
    """A host call of a Python callable, which should not raise."""
    address, argument = as_host_function(function)
    return HostCall(address, argument, function)


class WriteValue(Command):
    """Store a word of `size` bytes, 4 or 8, once the stream's earlier writes are visible."""

    def __init__(self, address: int, value: int, size: int) -> None:
        Command.__init__(self)
        self.address, self.value, self.size = address, value, size


class Condition(IntEnum):
    """When a `WaitValue` ends, given `word = *address & mask`. The values are HIP's flags."""

    AT_LEAST = 0  # word >= value
    EQUAL = 1  # word == value
    AND = 2  # word & value != 0
    NOR = 3  # ~(word | value & mask) & mask != 0


class WaitValue(Command):
    """Hold the stream until a word of `size` bytes, 4 or 8, meets the condition."""

    def __init__(
        self, address: int, value: int, size: int, condition: int, mask: int | None = None
    ) -> None:
        Command.__init__(self)
        self.address, self.value, self.size = address, value, size
        self.condition = condition
        self.mask = (1 << 8 * size) - 1 if mask is None else mask


class Run(Command):
    """Run a command list that the same back end instantiated."""

    def __init__(
        self, replay: Any, resources: Sequence[Resource] | None = None, owner: object = None
    ) -> None:
        Command.__init__(self, resources, owner)
        self.replay = replay
