"""Timelines, and when the commands on them use a resource.

A timeline counts one stream's commands. A `Clock` is a plain map from timelines to counts, such as
the last uses of a buffer. What a stream is ordered after is a `VectorClock`, in vector_clock.py.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import count as counter
from typing import Any

Clock = dict["Timeline", int]

_FEW_USES = 8

_new_indices = counter(1)
_claimed = _released = 0


class IndexClaim:
    """Keeps a timeline's index from other timelines for as long as it exists."""

    # In the class, since at exit the last claims outlast the module's names.
    _free = list[int]()  # noqa: RUF012

    def __init__(self) -> None:
        global _claimed
        self.index = self._free.pop() if self._free else next(_new_indices)
        _claimed += 1

    def __del__(self) -> None:
        global _released
        self._free.append(self.index)
        _released += 1


def live_timelines() -> int:
    """How many timelines exist and have not retired."""
    return _claimed - _released


def ended_timelines() -> int:
    """How many have retired or been dropped so far."""
    return _released


class Timeline:
    """The counters of one stream. Command n is the one that raised `count` to n."""

    def __init__(self) -> None:
        self.count = 0
        # What the device is known to have finished. It lags: ask `reached` for the truth.
        self.finished = 0
        # The last command that the program has waited for.
        self.synchronized = 0
        self.retired = False
        self._claim: IndexClaim | None = IndexClaim()
        self.index = self._claim.index  # Small, from 1, and unique among those not retired.

    def reached(self, count: int) -> bool:
        """Whether the device has finished command `count`. Never blocks, and may say no late."""
        return count <= self.finished

    def retire(self) -> None:
        """It has finished and will get no more commands, so clocks may forget it."""
        self.retired = True
        self._claim = None


def all_reached(clock: Clock) -> bool:
    """Whether the devices have finished every command that `clock` names."""
    return all(timeline.reached(at) for timeline, at in clock.items())


class Resource:
    """Something that commands use, and that must outlast its last use on every stream."""

    # One stream is the usual case, so the latest use is kept apart and needs no dictionary.
    def __init__(self) -> None:
        self.last_timeline: Timeline | None = None
        self.last_count = 0
        self.earlier: Clock | None = None
        self._sweep_at = 0
        # The other libraries that use it too, each a `runtime.foreign_users.ForeignUser`.
        self.foreign_users: list[Any] | None = None
        # Set while no command that runs may use it. It makes the error to raise.
        self.refusal: Callable[[], Exception] | None = None

    def is_private(self) -> bool:
        """Whether a command may use it with no further question."""
        return self.foreign_users is None and self.refusal is None

    def host_bytes(self) -> tuple[int, int] | None:
        """Its address and size, if it is another library's array in host memory."""
        return None

    def touch(self, timeline: Timeline, count: int) -> None:
        """Note that command `count` of `timeline` uses this."""
        previous = self.last_timeline
        if previous is not timeline:
            if previous is not None and self.last_count > previous.synchronized:
                self._remember(previous)
            self.last_timeline = timeline
        self.last_count = count

    def _remember(self, previous: Timeline) -> None:
        if self.earlier is None:
            self.earlier = {}
        elif len(self.earlier) >= self._sweep_at:
            self.earlier = {
                timeline: at
                for timeline, at in self.earlier.items()
                if at > timeline.synchronized and not timeline.retired
            }
            self._sweep_at = 2 * len(self.earlier) if len(self.earlier) > _FEW_USES else 0
        self.earlier[previous] = self.last_count

    def uses(self) -> Clock:
        """The last use on each stream. Uses that the host has waited for may be left out."""
        clock = dict(self.earlier or {})
        if self.last_timeline is not None:
            clock[self.last_timeline] = self.last_count
        return clock
