"""Which lane of a warp holds which element of a matrix, as NVIDIA's GPUs from sm_80 have it.

A product is `total[p, q] += sum(left[p, k] * right[q, k] for k)`. The first index of each is called
outer, and the second inner. A matrix is cut into tiles of 8 outer by `4 * run` inner places. Of
each tile, a lane holds `run` neighbours at outer place `lane / 4`, from `run * (lane % 4)` on.
"""

from __future__ import annotations

from typing import NamedTuple

from anyhip.compiler.ir.types import DOUBLE, FLOAT, I32, Type
from anyhip.compiler.ptx.kinds import KINDS

# Primitives, which take the lane's number first. The one then takes its registers of left and right
# and its elements of the total, and returns the new ones; the rest of its name is a `Product`. The
# other transposes a tile of 16-bit elements, whose run is 2.
PRODUCT, TRANSPOSE = "__anyhip_product.", "__anyhip_transpose"
LANES = 32

Origin = tuple[int, int]  # Of a tile.
# For each of a lane's elements, for each lane: which of the warp's matrices, outer, and inner.
Layout = list[list[tuple[int, int, int]]]


def left_tiles(outer: int, inner: int, run: int) -> list[Origin]:
    return [
        (panel + half, k)
        for panel in range(0, outer, 16)
        for k in range(0, inner, 4 * run)
        for half in range(0, min(outer, 16), 8)
    ]


def right_tiles(outer: int, inner: int, run: int) -> list[Origin]:
    return [(q, k) for q in range(0, outer, 8) for k in range(0, inner, 4 * run)]


def total_tiles(outer: int, inner: int) -> list[Origin]:
    """Their run is 2."""
    return [(p, q) for q in range(0, inner, 8) for p in range(0, outer, 8)]


def _layout(tiles: list[Origin], run: int) -> Layout:
    return [
        [(0, outer + lane // 4, inner + lane % 4 * run + part) for lane in range(LANES)]
        for outer, inner in tiles
        for part in range(run)
    ]


def _in_quad_pairs(way: str, count: int) -> Layout:
    """sm_70's `m8n8k4`: four products, each in lanes `4n` to `4n + 3` and those 16 later."""

    def place(lane: int, part: int) -> tuple[int, int, int]:
        upper = lane // 16 * 4
        outer, inner = {
            "along": (lane % 4, part),
            "across": (part, lane % 4),
            "paired": ((lane & 1) + (part & 2), (part & 5) + (lane & 2)),
        }[way]
        return lane // 4 % 4, upper + outer, inner

    return [[place(lane, part) for lane in range(LANES)] for part in range(count)]


def per_register(kind: str) -> int:
    """How many elements a register holds. A word of single bits counts as one."""
    return 1 if kind == "b1" else max(32 // KINDS[kind].bits, 1)


class Product(NamedTuple):
    left: str  # The kinds of the factors' elements.
    right: str
    p: int
    q: int
    k: int
    left_run: int
    # For single bits, "and" or "xor". For pairs of quads, the ways of left, right and total.
    how: str = ""

    @property
    def primitive(self) -> str:
        return PRODUCT + ".".join(map(str, self))

    @staticmethod
    def named(primitive: str) -> Product:
        left, right, *sizes, how = primitive.split(".")[1:]
        p, q, k, left_run = map(int, sizes)
        return Product(left, right, p, q, k, left_run, how)

    @property
    def in_quad_pairs(self) -> bool:
        return "_" in self.how

    @property
    def total_type(self) -> Type:
        """Floats hold the sums of small integers' products exactly."""
        return {"f64": DOUBLE, "b1": I32}.get(self.left, FLOAT)

    def layouts(self) -> list[Layout]:
        if self.in_quad_pairs:
            return list(map(_in_quad_pairs, self.how.split("_"), (4, 4, 8)))
        run = per_register(self.right)
        return [
            _layout(left_tiles(self.p, self.k, self.left_run), self.left_run),
            _layout(right_tiles(self.q, self.k, run), run),
            _layout(total_tiles(self.p, self.q), 2),
        ]
