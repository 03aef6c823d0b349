"""What lowered code is made for: a kind of CPU, and a class of block shapes."""

from __future__ import annotations

import os
from functools import cache
from typing import NamedTuple

WARP = 32


class Machine(NamedTuple):
    architecture: str  # For `-march`.
    vector_bytes: int
    identity: str  # Differs wherever the same code might not run.

    @property
    def has_masks(self) -> bool:
        """Whether an access to some of a vector's lanes is as cheap as one to all."""
        return self.vector_bytes == 64

    @property
    def has_gathers(self) -> bool:
        return self.vector_bytes >= 32


@cache
def this_machine() -> Machine:
    facts = {}
    with open("/proc/cpuinfo") as file:
        while line := file.readline().strip():  # The first processor.
            name, _, value = line.partition(":")
            facts[name.strip()] = value.strip()
    flags = set(facts.get("flags", "").split())
    vector_bytes = 64 if {"avx512bw", "avx512vl"} <= flags else 32 if "avx2" in flags else 16
    identity = [facts.get(name, "") for name in ("vendor_id", "cpu family", "model", "flags")]
    # The C library decides which maths functions have vector forms.
    return Machine("native", vector_bytes, f"{identity} {os.confstr('CS_GNU_LIBC_VERSION')}")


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
