"""The class of block shapes that a kernel is lowered for, and how its threads then run."""

from __future__ import annotations

from enum import IntEnum
from math import gcd
from typing import NamedTuple

_NARROW = 6  # Rows of fewer threads would leave most of a vector idle.


class Blocks(NamedTuple):
    """A class of block shapes. There are few, so that trying many shapes compiles little."""

    warp: int  # Lanes in a warp.
    x_factor: int  # A power of two that divides `blockDim.x`.
    y_factor: int = 0  # The same for `blockDim.y`, or 0 if that is narrow.
    x: int = 0  # `blockDim.x`, if it is narrow.
    one_row: bool = False
    # These are known only where rows are not whole warps.
    one_plane: bool = False
    whole_planes: bool = False  # `blockDim.x * blockDim.y` is a multiple of the warp's size.
    few_threads: bool = False  # Fewer than 16. It is known only where `x` is.
    is_alone: bool = False  # The whole grid has one thread.
    on_fibers: bool = False  # Take the slowest path, which tests compare the others with.


def blocks_like(x: int, y: int, z: int, warp: int) -> Blocks:
    factor, y_factor = gcd(x, warp), 0 if y < _NARROW else 16 if y % 16 == 0 else 8 if y == 8 else 1
    if factor == warp:
        return Blocks(warp, factor, y_factor, one_row=y * z == 1)
    planes = y * z == 1, z == 1, x * y % warp == 0
    if x < _NARROW:
        return Blocks(warp, factor, y_factor, x, *planes, x * y * z < 16)
    is_useful = factor >= (16 if y * z == 1 else 4) or x == 8
    return Blocks(warp, factor if is_useful else 1, y_factor, 0, *planes)


class Rows(IntEnum):
    """What counts as a row of threads. Each group lies in one. As in native/context.h."""

    IN_BLOCK = 0  # A block's threads along one axis.
    WHOLE_BLOCK = 1  # All of a block's threads in order. Coordinates take a division.
    # For kernels that cannot tell the difference, the axis's coordinate runs on through these:
    WHOLE_PLANE = 2
    ACROSS_BLOCKS = 3  # The same row of blocks that lie side by side.


class Variant(NamedTuple):
    """How a block is cut into groups of threads, which run as the lanes of vectors."""

    blocks: Blocks
    width: int  # Threads in a group. With 0, each thread is a fiber.
    rows: Rows = Rows.IN_BLOCK
    axis: str = "x"  # Along which rows lie.

    @property
    def on_fibers(self) -> bool:
        return self.width == 0

    @property
    def row_factor(self) -> int:
        """A power of two that divides the length of a row."""
        blocks = self.blocks
        if self.axis != "x":
            return blocks.y_factor if self.rows == Rows.IN_BLOCK else 1
        covers_planes = self.rows in (Rows.WHOLE_BLOCK, Rows.WHOLE_PLANE)
        return blocks.warp if covers_planes and blocks.whole_planes else blocks.x_factor

    @property
    def lanes_are_blocks(self) -> bool:
        """Where blocks are one thread wide, each lane can be a block whatever the kernel does."""
        is_thin = self.blocks.x == 1 if self.axis == "x" else self.blocks.one_row
        return self.rows == Rows.ACROSS_BLOCKS and is_thin

    @property
    def lane_primitive(self) -> str:
        """The one whose values the lanes count through."""
        return f"__anyhip_{'block' if self.lanes_are_blocks else 'thread'}_{self.axis}"

    @property
    def whole(self) -> bool:
        """Whether every group is full."""
        return self.row_factor >= self.width

    @property
    def run(self) -> int:
        """A group is made of runs of this many lanes. Within each, only one coordinate varies."""
        return (
            min(self.blocks.x_factor, self.width) if self.rows == Rows.WHOLE_BLOCK else self.width
        )
