"""The addresses of a graph's allocations, chosen as their nodes are added (GMEM-1, GMEM-9).

A block may lie where an ancestor of its node freed another. Free nodes form chains in which each
follows the one before, as a stream's commands do, so a vector clock over the chains tells a node
which frees it follows. Clocks and searches are cut to a fixed size. That keeps building linear,
and only loses chances of reuse.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from anyhip.backend.seam import Access
from anyhip.base.errors import InvalidValueError, OutOfMemoryError
from anyhip.graph.memory.blocks import GraphBlock, GraphReservation, GraphSpace
from anyhip.graph.memory.chunks import pool_of
from anyhip.runtime.device import Device

Frees = Mapping[int, int]  # How many frees of each chain. Never changed in place.
NO_FREES: Frees = {}

_ALIGNMENT = 512
_HORIZON = 64


def join_frees(clocks: list[Frees]) -> Frees:
    """The clock that follows all of these."""
    joined = NO_FREES
    for clock in clocks:
        if not joined:
            joined = clock
        elif clock is not joined and not _covers(joined, clock):
            both = {**joined, **{at: n for at, n in clock.items() if n > joined.get(at, 0)}}
            joined = dict(sorted(both.items())[-_HORIZON:])
    return joined


def _covers(clock: Frees, other: Frees) -> bool:
    return all(clock.get(chain, 0) >= count for chain, count in other.items())


class Hole(NamedTuple):
    """Addresses that are free for the nodes whose clocks cover `stamp`."""

    reservation: GraphReservation
    start: int
    end: int
    stamp: Frees


class AddressPlanner:
    """Guarded by its graph's lock."""

    def __init__(self) -> None:
        self.instantiated = False  # It has one executable at most (GMEM-7).
        self._spaces: dict[Device, GraphSpace] = {}
        self._chains: list[int] = []  # The length of each.
        self._holes: dict[int, Hole] = {}  # By start, the latest last.
        self._hole_ends: dict[int, Hole] = {}
        self._foreign: list[GraphBlock] = []  # Other graphs' blocks that this one frees.

    def allocate(
        self, device: Device, size: int, access: Mapping[Device, Access], frees: Frees
    ) -> GraphBlock:
        if size <= 0:
            raise InvalidValueError("an allocation node needs a size above 0")
        if size > device.properties.memory:
            raise OutOfMemoryError(
                f"a graph cannot allocate {size} bytes: {device!r} has {device.properties.memory}"
            )
        space = self._spaces.get(device) or GraphSpace(pool_of(device))
        extent = _aligned(size)
        hole = self._find(space, extent, frees)
        try:
            reservation = hole.reservation if hole else space.reservation_with_room(extent)
            block = space.place(
                reservation, hole.start if hole else reservation.top, size, extent, access
            )
        except BaseException:
            if device not in self._spaces:
                space.close()
            raise
        self._spaces[device] = space
        if hole is not None:
            self._remove(hole)
            if hole.start + extent < hole.end:
                self._insert(hole._replace(start=hole.start + extent))
        return block

    def free(self, block: GraphBlock, frees: Frees) -> Frees:
        """Note a free node that follows `frees`, and return its own clock."""
        block.freed_by = self
        if self._spaces.get(block.device) is not block.space:
            self._foreign.append(block)
            return frees
        block.space.vacate(block)
        chain = next((at for at, n in frees.items() if n == self._chains[at]), len(self._chains))
        if chain == len(self._chains):
            self._chains.append(0)
        self._chains[chain] += 1
        stamp = {chain: self._chains[chain]}
        self._insert(
            Hole(block.reservation, block.address, block.address + _aligned(block.size), stamp)
        )
        return join_frees([frees, stamp])

    def close(self) -> None:
        for block in self._foreign:
            block.freed_by = None
        for space in self._spaces.values():
            space.close()

    def _find(self, space: GraphSpace, extent: int, frees: Frees) -> Hole | None:
        """The latest hole of this size (POOL-6), else the best fit, else one that can grow."""
        if not frees:
            return None
        usable = [
            hole
            for hole in islice(reversed(self._holes.values()), _HORIZON)
            if hole.reservation.space is space and _covers(frees, hole.stamp)
        ]
        for hole in usable:
            if hole.end - hole.start == extent:
                return hole
        merged = [self._merge(hole, frees) for hole in usable if self._is_current(hole)]
        fitting = [hole for hole in merged if hole.end - hole.start >= extent]
        if fitting:
            return min(fitting, key=lambda hole: hole.end - hole.start)
        for hole in merged:
            if hole.end == hole.reservation.top and hole.start + extent <= hole.reservation.end:
                return hole
        return None

    def _is_current(self, hole: Hole) -> bool:
        return self._holes.get(hole.start) is hole

    def _merge(self, hole: Hole, frees: Frees) -> Hole:
        """Join the hole with all neighbours that are free for the same node."""
        while True:
            for other in self._hole_ends.get(hole.start), self._holes.get(hole.end):
                if other and other.reservation is hole.reservation and _covers(frees, other.stamp):
                    break
            else:
                return hole
            self._remove(hole)
            self._remove(other)
            start, end = min(hole.start, other.start), max(hole.end, other.end)
            hole = Hole(hole.reservation, start, end, join_frees([hole.stamp, other.stamp]))
            self._insert(hole)

    def _insert(self, hole: Hole) -> None:
        self._holes[hole.start] = self._hole_ends[hole.end] = hole

    def _remove(self, hole: Hole) -> None:
        del self._holes[hole.start], self._hole_ends[hole.end]


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT
