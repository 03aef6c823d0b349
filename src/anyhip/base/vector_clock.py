"""What a stream is ordered after: for each other timeline, the last command that it follows.

With n streams, each may follow all the others, so separate maps would take n * n time and memory.
A clock is therefore a binary tree whose unchanged parts are shared between clocks. A timeline's
index fixes its node: from the lowest up, each bit below the highest picks a child. So all trees
have one shape, and a join only visits the nodes in which two of them differ.

A clock's meaning never changes, except that it forgets retired timelines. The GIL guards all this.
The cycle collector does not see into clocks, so a timeline must drop its own when it ends.
"""

from __future__ import annotations

from collections.abc import Iterator

import cython  # type: ignore[import-untyped]

from anyhip.base.clock import Timeline, ended_timelines, live_timelines

_SMALL = 16  # Trees up to this size are walked afresh each time.

# Many streams often join the same two large trees. They share the result through this.
_joins: dict[tuple[VectorClock, VectorClock], VectorClock] = {}


@cython.no_gc  # Tracking the many short-lived nodes would triple the cost of a join.
@cython.cclass
class VectorClock:
    """Reads like a dictionary from timelines to counts. `VectorClock()` is an empty one."""

    _timeline: Timeline | None
    _count: int
    _even: VectorClock | None
    _odd: VectorClock | None
    _size: int  # The entries in this tree. It may still count some that were forgotten.
    _pruned_at: int  # `ended_timelines()` when retired ones were last taken out.
    _is_finished: bool  # `note_finished` has visited this tree.
    _is_synchronized: bool  # So has `note_synchronized`.

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Timeline]:
        return iter([timeline for timeline, _ in self.items()])

    def __contains__(self, timeline: Timeline) -> bool:
        return self.get(timeline, -1) >= 0

    def get(self, timeline: Timeline, default: int) -> int:
        node: VectorClock | None = self
        path = timeline.index
        while node is not None and path > 1:
            node = node._odd if path & 1 else node._even
            path >>= 1
        return node._count if node is not None and node._timeline is timeline else default

    def items(self) -> list[tuple[Timeline, int]]:
        found: list[tuple[Timeline, int]] = []
        _collect(self, found)
        return found

    def join(self, other: VectorClock, timeline: Timeline, count: int) -> VectorClock:
        """The clock that is after this, after `other` and after command `count` of `timeline`."""
        joined = _merge(self, other)
        assert joined is not None
        if joined._size <= _SMALL:
            _prune(joined)
        elif joined._size > 2 * live_timelines():
            _prune(joined)
            _joins.clear()
        if not timeline.retired and count > joined.get(timeline, 0):
            joined = _put(joined, timeline.index, timeline, count)
        return joined

    def note_finished(self) -> None:
        """The device has finished all these commands: tell their timelines."""
        if not self._is_finished:
            if self._timeline is not None and self._count > self._timeline.finished:
                self._timeline.finished = self._count
            if self._even is not None:
                self._even.note_finished()
            if self._odd is not None:
                self._odd.note_finished()
            self._is_finished = True

    def note_synchronized(self) -> None:
        """The program has waited for all these commands: tell their timelines."""
        if not self._is_synchronized:
            if self._timeline is not None and self._count > self._timeline.synchronized:
                self._timeline.synchronized = self._count
            if self._even is not None:
                self._even.note_synchronized()
            if self._odd is not None:
                self._odd.note_synchronized()
            self._is_synchronized = True


def _node(
    timeline: Timeline | None, count: int, even: VectorClock | None, odd: VectorClock | None
) -> VectorClock:
    node = VectorClock.__new__(VectorClock)
    node._timeline, node._count, node._even, node._odd = timeline, count, even, odd
    _measure(node)
    return node


def _measure(node: VectorClock) -> None:
    node._size = 0 if node._timeline is None else 1
    if node._even is not None:
        node._size += node._even._size
    if node._odd is not None:
        node._size += node._odd._size


def _collect(node: VectorClock | None, found: list[tuple[Timeline, int]]) -> None:
    if node is not None:
        if node._timeline is not None:
            found.append((node._timeline, node._count))
        _collect(node._even, found)
        _collect(node._odd, found)


def _put(node: VectorClock | None, path: int, timeline: Timeline, count: int) -> VectorClock:
    if node is None:
        node = EMPTY
    if path == 1:
        return _node(timeline, count, node._even, node._odd)
    if path & 1:
        odd = _put(node._odd, path >> 1, timeline, count)
        return _node(node._timeline, node._count, node._even, odd)
    even = _put(node._even, path >> 1, timeline, count)
    return _node(node._timeline, node._count, even, node._odd)


def _merge(left: VectorClock | None, right: VectorClock | None) -> VectorClock | None:
    if right is None or right is left:
        return left
    if left is None:
        return right
    if left._size <= _SMALL or right._size <= _SMALL:
        return _merge_nodes(left, right)
    merged = _joins.get((left, right))
    if merged is None:
        merged = _merge_nodes(left, right)
        if len(_joins) > 4 * live_timelines():
            _joins.clear()
        _joins[left, right] = merged
    return merged


def _merge_nodes(left: VectorClock, right: VectorClock) -> VectorClock:
    """One of the two where that says it all, so that trees stay shared."""
    even, odd = _merge(left._even, right._even), _merge(left._odd, right._odd)
    ours, theirs = _live_count(left), _live_count(right)
    if theirs >= ours and even is right._even and odd is right._odd:
        return right
    if ours >= theirs and even is left._even and odd is left._odd:
        return left
    later = left if ours >= theirs else right
    return _node(later._timeline, later._count, even, odd)


def _live_count(node: VectorClock) -> int:
    """Two timelines meet in one node only if one has retired, and that one counts for nothing."""
    return 0 if node._timeline is None or node._timeline.retired else node._count


def _prune(node: VectorClock | None) -> VectorClock | None:
    """Forget retired timelines, in place. Returns the node, or None if it is empty now."""
    if node is None:
        return None
    if node._pruned_at != ended_timelines():
        if node._timeline is not None and node._timeline.retired:
            node._timeline = None
        node._even, node._odd = _prune(node._even), _prune(node._odd)
        node._pruned_at = ended_timelines()
        _measure(node)
    return node if node._size else None


EMPTY = VectorClock()
