"""Puts into words what was found among the threads of one launch (native/threads/)."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from enum import IntEnum, auto
from typing import NamedTuple

from anyhip.base.commands import Shape
from anyhip.check.bindings import Bytes, ThreadReport
from anyhip.check.extents import Extent
from anyhip.check.findings import Array, Finding, Thread
from anyhip.check.history import Site
from anyhip.check.order import Operation
from anyhip.compiler.instrument import kinds
from anyhip.compiler.instrument.access_kinds import (
    ASYNC,
    ATOMIC,
    BLOCK_SCOPE,
    SITE_LAYOUT,
    THREAD_BITS,
    WRITES,
)


class Problem(IntEnum):
    """As in native/threads/launch.hpp."""

    RACE = 0
    SAME_VALUE = auto()
    LOCKSTEP = auto()
    UNWRITTEN = auto()
    IDLE_LANE = auto()
    OVERRUN = auto()
    HEAP_FREED = auto()
    MISALIGNED = auto()
    CONSTANT_WRITE = auto()
    TWO_BARRIERS = auto()
    MISSED_BARRIER = auto()
    OUTSIDE_MASK = auto()
    MISSED_OPERATION = auto()
    STACK_LIMIT = auto()
    HEAP_LIMIT = auto()
    EARLY_ACCESS = auto()


_SPACES = (None, "global", "shared", "dynamic shared", "local", "heap", "constant")
_WARP, _BLOCK, _GRID = range(3)

# The kind, and what the two threads did if that was not an access.
_KINDS = {
    Problem.RACE: (kinds.THREAD_RACE, "", ""),
    Problem.SAME_VALUE: (kinds.SAME_VALUE, "", ""),
    Problem.LOCKSTEP: (kinds.LOCKSTEP, "", ""),
    Problem.UNWRITTEN: (kinds.UNINITIALIZED, "", "use"),
    Problem.IDLE_LANE: (kinds.WARP_MASK, "shuffle", "use"),
    Problem.OVERRUN: (kinds.ARRAY_BOUNDS, "", ""),
    Problem.HEAP_FREED: (kinds.AFTER_FREE, "", ""),
    Problem.MISALIGNED: (kinds.MISALIGNED, "", ""),
    Problem.CONSTANT_WRITE: (kinds.CONSTANT_WRITE, "", ""),
    Problem.TWO_BARRIERS: (kinds.BARRIER, "barrier", "another barrier"),
    Problem.MISSED_BARRIER: (kinds.BARRIER, "barrier", "bypass"),
    Problem.OUTSIDE_MASK: (kinds.WARP_MASK, "warp operation", ""),
    Problem.MISSED_OPERATION: (kinds.WARP_MASK, "warp operation", "bypass"),
    Problem.STACK_LIMIT: (kinds.STACK_LIMIT, "call", ""),
    Problem.HEAP_LIMIT: (kinds.HEAP_LIMIT, "malloc", ""),
    Problem.EARLY_ACCESS: (kinds.THREAD_RACE, "", ""),
}


class _Place(NamedTuple):
    """An `anyhip_site`."""

    flags: int
    rank: int
    line: str | None
    variable: str

    @staticmethod
    def parse(data: bytes) -> _Place:
        if not data:
            return _Place(0, 0, None, "")
        flags, _, _, _, rank, _, _ = struct.unpack_from(SITE_LAYOUT, data)
        line, variable = data[struct.calcsize(SITE_LAYOUT) :].decode(errors="replace").split("\0")
        return _Place(flags, rank, line, variable)


def thread_at(number: int, shape: Shape) -> Thread:
    def position(index: int, x: int, y: int) -> tuple[int, int, int]:
        return index % x, index // x % y, index // (x * y)

    block, index = divmod(number, 1 << THREAD_BITS)
    return Thread(
        position(block, shape.grid_x, shape.grid_y), position(index, shape.block_x, shape.block_y)
    )


def findings_of(
    reports: list[ThreadReport],
    operation: Operation,
    shape: Shape,
    extent_at: Callable[[int], Extent | None],
) -> Iterator[Finding]:
    """Of the races between two lines, only the gravest and widest is kept."""
    seen = set[object]()
    for report in sorted(reports, key=lambda each: (each.problem, -each.level)):
        problem, places = Problem(report.problem), [_Place.parse(each) for each in report.sites]
        is_race = problem <= Problem.LOCKSTEP or problem is Problem.EARLY_ACCESS
        key = is_race or problem.name, frozenset(place.line for place in places)
        if key not in seen:
            seen.add(key)
            yield _finding(report, problem, places, operation, shape, extent_at)


def _finding(
    report: ThreadReport,
    problem: Problem,
    places: list[_Place],
    operation: Operation,
    shape: Shape,
    extent_at: Callable[[int], Extent | None],
) -> Finding:
    kind, *acts = _KINDS[problem]
    space, threads = _SPACES[report.space], [thread_at(each, shape) for each in report.threads]
    if problem is Problem.MISSED_BARRIER and places[1].line is None:
        acts[1] = "exit"
    elif places[1].line is None:
        del places[1], threads[1], acts[1]
    if problem is Problem.UNWRITTEN and space == "local":
        acts[0] = "declaration" if len(acts) > 1 else "use"
    if problem is Problem.HEAP_FREED and space is None:
        acts[0] = "free"
    if problem <= Problem.LOCKSTEP and places[0].rank > places[1].rank:
        places.reverse()
        threads.reverse()
    parties = tuple(
        (operation, Site(place.flags & (WRITES | ATOMIC), place.line, act=act))
        for place, act in zip(places, acts, strict=True)
    )
    named = places[:1] if problem is Problem.UNWRITTEN else places
    name = next((place.variable for place in named if place.variable), "")
    address, size = report.address, report.size
    if problem is Problem.MISALIGNED:  # Its size is the alignment that was needed.
        size = struct.unpack_from(SITE_LAYOUT, report.sites[0])[2] or size
    touched, extent, array = Bytes(), None, None
    if space == "global":
        touched, extent = Bytes(address, size), extent_at(address)
    elif space is not None:
        start, end = report.array
        offset = (address - start + (1 << 63)) % (1 << 64) - (1 << 63)
        array = Array(space, end - start, offset, size)
    remedy = _remedy(report, problem, places, space)
    return Finding(kind, extent, touched, parties, tuple(threads), array, name, remedy)


def _remedy(report: ThreadReport, problem: Problem, places: list[_Place], space: str | None) -> str:
    match problem:
        case Problem.RACE:
            return _race_remedy(report, *places)
        case Problem.EARLY_ACCESS:
            return _async_remedy(*places)
        case Problem.SAME_VALUE:
            return "it is harmless as long as the values stay equal: let one thread write"
        case Problem.LOCKSTEP:
            return (
                "the lanes of a warp need not run in step since compute capability 7.0: "
                f"{_missing('__syncwarp()', report, *places)}"
            )
        case Problem.UNWRITTEN if space == "global":
            return "write these bytes first, with a memset, a copy or a kernel, and check its size"
        case Problem.UNWRITTEN if space == "local":
            return "give the variable or the array a value on every path that leads here"
        case Problem.UNWRITTEN:
            return f"{space} memory starts with any contents: write these bytes first"
        case Problem.IDLE_LANE:
            return (
                "the shuffle read a lane that took no part in it, which gives any value: let all "
                "lanes call it, or use the result only where its source is active"
            )
        case Problem.OVERRUN if space == "dynamic shared":
            return "check the index, and the bytes of shared memory that the launch asks for"
        case Problem.OVERRUN:
            return "check the index against the size of the array"
        case Problem.HEAP_FREED:
            return "free a block of the heap once, by its start, and after its last use"
        case Problem.MISALIGNED:
            return (
                f"this access needs an address that is a multiple of {report.size}: round the "
                "offset up, or use a narrower type"
            )
        case Problem.CONSTANT_WRITE:
            return "kernels cannot write `__constant__` memory: make the variable `__device__`"
        case Problem.TWO_BARRIERS | Problem.MISSED_BARRIER:
            return (
                "every thread of a block must reach the same __syncthreads(): move the one at "
                f"line {_number(places[0])} out of the condition or the loop that threads differ in"
            )
        case Problem.OUTSIDE_MASK:
            return "the mask must name each lane that makes the call, and does not name this one"
        case Problem.MISSED_OPERATION:
            return (
                "the mask names a lane that does not make the call: move the call out of the "
                "condition, or compute the mask with __ballot_sync before that"
            )
        case Problem.STACK_LIMIT:
            return (
                f"this recursion needs more than the {report.size} bytes of a thread's stack: "
                "raise hipLimitStackSize (cudaLimitStackSize), or use a loop"
            )
        case Problem.HEAP_LIMIT:
            return (
                f"kernels hold more than the heap's {report.size} bytes, so malloc would return "
                "null: raise hipLimitMallocHeapSize (cudaLimitMallocHeapSize), or free more"
            )


def _race_remedy(report: ThreadReport, first: _Place, second: _Place) -> str:
    if (first.flags | second.flags) & ASYNC:
        return _async_remedy(*((first, second) if first.flags & ASYNC else (second, first)))
    if report.level == _GRID and (first.flags | second.flags) & BLOCK_SCOPE:
        return "an atomic operation of block scope is not atomic for other blocks: widen its scope"
    if first.line == second.line and first.flags & second.flags & WRITES:
        return (
            f"several threads write these bytes at line {_number(first)}: use an atomic "
            "operation, or give each thread an element of its own"
        )
    if report.level == _GRID:
        return (
            "nothing orders these two blocks: make both accesses atomic, publish the data with "
            "__threadfence() and then a flag, or split the kernel in two"
        )
    barrier = "__syncthreads()" if report.level == _BLOCK else "__syncwarp()"
    return _missing(barrier, report, first, second)


def _async_remedy(copy: _Place, other: _Place) -> str:
    return (
        f"the asynchronous copy of line {_number(copy)} may land at any time until its thread has "
        f"committed it and waited for it: do that before line {_number(other)}, and then call "
        "__syncthreads() if other threads use the bytes"
    )


def _missing(barrier: str, report: ThreadReport, first: _Place, second: _Place) -> str:
    one, other = _number(first), _number(second)
    if first.rank < report.barrier_rank < second.rank:
        return f"a {barrier} is missing between line {other} and line {one} of the loop's next turn"
    if first.line == second.line:
        return f"line {one} reads what other threads write there: read, call {barrier}, then write"
    return f"a {barrier} is missing between lines {one} and {other}"


def _number(place: _Place) -> str:
    return (place.line or "").rpartition(":")[2]
