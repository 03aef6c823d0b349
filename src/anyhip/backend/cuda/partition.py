"""Cuts a command list around the steps that a native graph must not hold.

Host calls and value waits may block for any time, which a driver stream must not (see queue.hpp).
Each becomes a part of its own, the steps between them form native graphs, and the parts are spread
over branches, each with its own queue, so that a blocked one holds up only its descendants. Most
lists are a single part.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from anyhip.backend.seam import Step
from anyhip.base.commands import Command, Copy, Fill, Launch
from anyhip.base.library_call import LibraryCall

MAX_BRANCHES = 64


class Part(NamedTuple):
    steps: list[int]  # Only a native part has more than one.
    native: bool
    after: frozenset[int]  # Earlier parts.
    branch: int


def is_native(command: Command | None) -> bool:
    if isinstance(command, LibraryCall):
        return bool(command.native.can_nest)
    return command is None or isinstance(command, (Launch, Copy, Fill))


def cut(steps: Sequence[Step]) -> list[Part]:
    """The parts, in an order in which they can be submitted."""
    if all(is_native(command) for command, _ in steps):
        return [Part(list(range(len(steps))), True, frozenset(), 0)]
    parts: list[Part] = []
    part_of: list[int] = []
    native_after: dict[frozenset[int], int] = {}
    last_on: list[int] = []  # The latest part of each branch.
    for index, step in enumerate(steps):
        after = frozenset(part_of[earlier] for earlier in step.after)
        native = is_native(step.command)
        number = _part_to_join(parts, native_after, after) if native else None
        if number is None:
            number = len(parts)
            parts.append(Part([], native, after, _take_branch(last_on, after, number)))
            if native:
                native_after[after] = number
        parts[number].steps.append(index)
        part_of.append(number)
    return parts


def _part_to_join(
    parts: list[Part], native_after: dict[frozenset[int], int], after: frozenset[int]
) -> int | None:
    """A native part that already waits for the same blocking steps as a step after these."""
    if after:
        latest = max(after)
        if parts[latest].native and after - {latest} <= parts[latest].after:
            return latest
    return native_after.get(after)


def _take_branch(last_on: list[int], after: frozenset[int], number: int) -> int:
    branch = next((branch for branch, last in enumerate(last_on) if last in after), len(last_on))
    if branch == MAX_BRANCHES:
        branch = last_on.index(min(last_on))
    last_on[branch : branch + 1] = [number]
    return branch
