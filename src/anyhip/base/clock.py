"""Order between streams.

A timeline counts one stream's commands. A clock maps timelines to counts and says what its
holder is ordered after. Clocks are never changed in place, so holders share them freely.
"""

from __future__ import annotations

from typing import Any

Clock = dict["Timeline", int]


class Timeline:
    """The counters of one stream. Command n is the one that raised `count` to n."""

    def __init__(self) -> None:
        self.count = 0
        # What the device is known to have finished. It lags: ask `reached` for the truth.
        self.finished = 0
        # This timeline's entry in the host's clock: what a synchronization has waited for.
        self.synchronized = 0
        # Destroyed and finished, so that clocks may forget it.
        self.retired = False

    def reached(self, count: int) -> bool:
        """Whether the device has finished command `count`. Never blocks, and may say no late."""
        return count <= self.finished


def join(clock: Clock, other: Clock, timeline: Timeline, count: int) -> Clock:
    """The clock that is after `clock`, after `other` and after command `count` of `timeline`."""
    joined = {line: at for line, at in clock.items() if not line.retired}
    for line, at in other.items():
        if not line.retired and at > joined.get(line, 0):
            joined[line] = at
    if count > joined.get(timeline, 0):
        joined[timeline] = count
    return joined


def all_reached(clock: Clock) -> bool:
    """Whether the devices have finished everything that `clock` is after."""
    return all(line.reached(at) for line, at in clock.items())


class Resource:
    """Something that commands use, and that must outlast its last use on every stream."""

    # One stream is the usual case, so the latest use is kept apart and needs no dictionary.
    def __init__(self) -> None:
        self.last_line: Timeline | None = None
        self.last_count = 0
        self.earlier: Clock | None = None
        # The other libraries that use it too. Commands are ordered with their work.
        self.partners: list[Any] | None = None

    def touch(self, timeline: Timeline, count: int) -> None:
        """Note that command `count` of `timeline` uses this."""
        previous = self.last_line
        if previous is not timeline:
            if previous is not None and self.last_count > previous.synchronized:
                self._remember(previous)
            self.last_line = timeline
        self.last_count = count

    def _remember(self, previous: Timeline) -> None:
        pending = {
            line: at
            for line, at in (self.earlier or {}).items()
            if at > line.synchronized and not line.retired
        }
        pending[previous] = self.last_count
        self.earlier = pending

    def uses(self) -> Clock:
        """The last use on each stream. Uses that the host has passed may be left out."""
        clock = dict(self.earlier or {})
        if self.last_line is not None:
            clock[self.last_line] = self.last_count
        return clock
