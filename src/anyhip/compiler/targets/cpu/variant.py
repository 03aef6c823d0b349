"""The class of block shapes that lowered code is made for."""

from __future__ import annotations

from typing import NamedTuple

WARP = 32


class Variant(NamedTuple):
    """How a block is cut into groups of threads, which run as the lanes of vectors."""

    width: int  # Threads in a group. With 0, each thread is a fiber.
    whole: bool = True  # Every group is full.
    flat: bool = False  # A group may span rows of the block.


SCALAR, FIBERS = Variant(1), Variant(0)


def variant_for(x: int, y: int, z: int, needs_warps: bool) -> Variant:
    """Few block shapes need code of their own, so that trying many compiles little."""
    if needs_warps or x % WARP == 0:
        return Variant(WARP, whole=x % WARP == 0, flat=x % WARP != 0 and y * z > 1)
    if x < 6:
        return Variant(16, whole=False, flat=True) if x * y * z >= 16 else SCALAR
    return Variant(8) if x == 8 else Variant(16, whole=x % 16 == 0)
