"""Puts findings into words, and appends each to the log at once, so that no crash can lose it.

The log has a JSON object on each line. A later line with the same `id` updates its totals.
"""

from __future__ import annotations

import json
import os
from collections.abc import Hashable
from itertools import zip_longest
from typing import Any, NamedTuple

from anyhip.check.bindings import Bytes
from anyhip.check.extents import Extent
from anyhip.check.history import Site
from anyhip.check.order import Operation
from anyhip.compiler.instrument.access_kinds import ATOMIC, WRITES
from anyhip.compiler.instrument.kinds import (
    AFTER_FREE,
    BEFORE_ALLOCATION,
    HOST_ACCESS,
    LEAK,
    NO_ACCESS,
    NOTES,
    OUT_OF_BOUNDS,
    PAGEABLE,
)

_MOST_FINDINGS = 10_000

Party = tuple[Operation, Site | None]


class Thread(NamedTuple):
    block: tuple[int, int, int]
    index_in_block: tuple[int, int, int]


class Array(NamedTuple):
    """Some bytes of memory that exists only inside a kernel."""

    memory: str
    size: int
    offset: int
    touched: int


class Finding(NamedTuple):
    kind: str
    extent: Extent | None
    bytes: Bytes
    parties: tuple[Party, ...]  # Of two, the first should have preceded the second.
    threads: tuple[Thread, ...] = ()  # Of each party, inside a kernel.
    array: Array | None = None  # In place of the extent and the bytes.
    variable: str = ""
    remedy: str = ""  # If it does not follow from the rest.

    def key(self) -> Hashable:
        """What repeats have in common."""
        if not self.parties and self.extent is not None:
            return self.extent.allocated_by
        return self.kind, frozenset((op.what, op.stack, site) for op, site in self.parties)

    def occasion(self) -> Hashable:
        return self.extent, *(op.serial for op, _ in self.parties if op.what != "host")


class _Logged:
    """A finding as it first came, and its repeats."""

    def __init__(self, finding: Finding, count: int) -> None:
        self.id = os.urandom(8).hex()
        self.first, self.latest = finding, finding.occasion()
        self.bytes, self.count = finding.bytes, count
        self.additions = 1

    def add(self, finding: Finding) -> None:
        """The host's accesses come a few at a time, and make one finding together."""
        occasion = finding.occasion()
        self.count += occasion != self.latest
        self.latest = occasion
        self.additions += 1
        if occasion == self.first.occasion() and not finding.threads:
            self.bytes |= finding.bytes

    def totals(self) -> dict[str, Any]:
        origin = 0 if self.first.extent is None else self.first.extent.start
        start, end = self.bytes.start - origin, self.bytes.end - origin
        touched = {"start": start, "end": end, "count": self.bytes.count()}
        if (array := self.first.array) is not None:
            touched = {
                "start": array.offset,
                "end": array.offset + array.touched,
                "count": array.touched,
            }
        return {"id": self.id, "count": self.count, "bytes": touched}


class Log:
    def __init__(self, path: str, ignored: frozenset[str]) -> None:
        self.ignored = ignored
        self._path = os.path.abspath(path)
        self._known: dict[Hashable, _Logged] = {}
        self._append()

    def add(self, finding: Finding, count: int = 1) -> None:
        if finding.kind in self.ignored:
            return
        logged = self._known.get(finding.key())
        if logged is not None:
            logged.add(finding)
            if logged.additions.bit_count() == 1:
                self._append(logged.totals())
        elif len(self._known) < _MOST_FINDINGS:
            logged = self._known[finding.key()] = _Logged(finding, count)
            self._append(_describe(finding) | logged.totals())

    def flush(self) -> None:
        """Write the final totals. What happens again after this is a new finding."""
        known, self._known = self._known, {}
        if known:
            self._append(*(logged.totals() for logged in known.values()))

    def _append(self, *records: dict[str, Any]) -> None:
        # Opened each time, since programs close descriptors that they do not know.
        with open(self._path, "ab", buffering=0) as file:
            file.write("".join(json.dumps(record) + "\n" for record in records).encode())


def _describe(finding: Finding) -> dict[str, Any]:
    extent = finding.extent
    allocation = None
    if extent is not None:
        allocation = {
            "address": extent.start,
            "size": extent.end - extent.start,
            "memory": extent.memory,
            "device": extent.device.ordinal if extent.kind.on_device else None,
            "stack": [] if extent.allocated_by is None else extent.allocated_by.stack.frames(),
        }
    elif finding.array is not None:
        allocation = {
            "address": None,
            "size": finding.array.size,
            "memory": finding.array.memory,
            "device": None,
            "stack": [],
        }
    if allocation is not None:
        allocation["variable"] = finding.variable or None
    remedy, hint = _remedy(finding)
    parties = zip_longest(finding.parties + hint, finding.threads)
    return {
        "kind": finding.kind,
        "severity": "note" if finding.kind in NOTES else "error",
        "process": os.getpid(),
        "operations": [_describe_party(party, thread) for party, thread in parties],
        "allocation": allocation,
        "remedy": remedy,
    }


def _describe_party(party: Party, thread: Thread | None) -> dict[str, Any]:
    operation, site = party
    launch, access = operation.graph_launch, None
    if site is not None:
        access = "write" if site.flags & WRITES else "read"
        access = site.act or "atomic " * bool(site.flags & ATOMIC) + access
    return {
        "what": operation.what,
        "stream": operation.place(),
        "access": access,
        "access_line": None if site is None else site.line,
        "thread": thread and thread.index_in_block,
        "block": thread and thread.block,
        "stack": operation.stack.frames(),
        "launch": None if launch is None else {"stack": launch.stack.frames()},
    }


def _remedy(finding: Finding) -> tuple[str, tuple[Party, ...]]:
    """What would fix it, and any call that is to blame besides the two operations."""
    if finding.remedy:
        return finding.remedy, ()
    if finding.kind == PAGEABLE:
        return (
            "a GPU cannot reach the host's stack, heap or globals: copy the data to the device, or "
            "allocate it with hipHostMalloc or hipMallocManaged. Look also at references, `this`, "
            "pointers inside structs, and objects with virtual functions that the host made"
        ), ()
    if finding.kind == HOST_ACCESS:
        return "copy it with hipMemcpy, or allocate it with hipMallocManaged", ()
    if finding.kind == LEAK:
        return "free it before the program ends", ()
    if finding.kind == OUT_OF_BOUNDS:
        return "check the indices and the pointers against the size that was allocated", ()
    if finding.kind == NO_ACCESS:
        return (
            "give the kernel's device access with hipDeviceEnablePeerAccess (hipMemPoolSetAccess "
            "for a pool, hipMemSetAccess for a mapping), or copy the data to that device"
        ), ()
    (first, _), (second, _) = finding.parties
    if finding.kind == AFTER_FREE and second.serial < first.serial:
        return "the memory had been freed when this was submitted: free it after its last use", ()
    if finding.kind == BEFORE_ALLOCATION and second.serial < first.serial:
        return "this was submitted before the memory was allocated: allocate it first", ()
    for awaited, waiter in (first, second), (second, first):
        wait = waiter.skipped_wait
        # Pipelines skip their first wait on purpose, so only one in the right place is blamed.
        if (
            wait
            and awaited.track
            and (wait.serial > awaited.serial or waiter.count == wait.count + 1)
        ):
            return (
                f"{wait.place()} waited on an event that was never recorded, which orders nothing: "
                f"record it on {_stream(awaited)} after the {awaited.what}, and before that wait"
            ), ((wait, None),)
    return _how_to_order(first, second), ()


def _how_to_order(first: Operation, second: Operation) -> str:
    if first.graph_launch is not None and first.graph_launch is second.graph_launch:
        return "the graph has no path between these two nodes: add a dependency"
    if second.track is None:
        return (
            f"synchronize {_stream(first)}, or an event recorded after the {first.what}, before "
            "the host touches or frees this memory"
        )
    wait = (
        f"record an event on {_stream(first)} after the {first.what}, and make {_stream(second)} "
        f"wait for it before the {second.what}"
    )
    assert first.track is not None
    if first.may_lag and first.track.stream.is_null:
        return (
            "hipMemset, and hipMemcpy from pageable memory or within a device, may return before "
            f"they finish, and {_stream(second)} does not wait for the null stream: synchronize "
            f"the null stream first, or {wait}"
        )
    if not first.track.stream.is_null and first.track.stream in second.clock:
        return f"{_stream(second)} waits only for earlier work of {_stream(first)}: {wait}"
    return wait


def _stream(operation: Operation) -> str:
    track = operation.track if operation.graph_launch is None else operation.graph_launch.track
    return "the host" if track is None else repr(track.stream)
