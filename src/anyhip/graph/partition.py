"""Cuts a list of steps into segments that one back end can each run natively.

Event nodes and edges between devices force cuts. Two steps share a segment only if the same cuts
lie before them and after them. So an event waits for exactly its ancestors and holds up exactly
its descendants, and a graph without cuts stays whole.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

Neighbours = Sequence[Sequence[int]]


def partition(after: Neighbours, places: Sequence[Hashable], alone: set[int]) -> list[list[int]]:
    """Group steps by place, leaving those in `alone` to themselves. Groups follow earlier ones."""
    steps = range(len(after))
    before: list[list[int]] = [[] for _ in steps]
    for step in steps:
        for parent in after[step]:
            before[parent].append(step)
    upstream = _label(steps, after, places, alone)
    downstream = _label(reversed(steps), before, places, alone)
    groups: dict[tuple[int, int, Hashable], list[int]] = {}
    for step in steps:
        groups.setdefault((upstream[step], -downstream[step], places[step]), []).append(step)
    # Along an edge the first label never falls and the second never rises.
    return [groups[key] for key in sorted(groups, key=lambda key: key[:2])]


def _label(
    order: Iterable[int], neighbours: Neighbours, places: Sequence[Hashable], alone: set[int]
) -> list[int]:
    """Number the steps so that equal numbers mean the same cuts on one side. 0 is none."""
    known: dict[Hashable, int] = {}

    def name(meaning: Hashable) -> int:
        return known.setdefault(meaning, len(known) + 1)

    labels = [0] * len(neighbours)
    for step in order:
        seen = {
            name(("beyond", labels[other]))
            if other in alone or places[other] is not places[step]
            else labels[other]
            for other in neighbours[step]
        } - {0}
        if step in alone:
            labels[step] = name(step)
        elif seen:
            labels[step] = seen.pop() if len(seen) == 1 else name(frozenset(seen))
    return labels
