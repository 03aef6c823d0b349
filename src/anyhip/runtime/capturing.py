"""Where streams and events meet stream capture, which a higher layer implements."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn, Protocol

if TYPE_CHECKING:
    from anyhip.base.commands import Command
    from anyhip.runtime.device import Device
    from anyhip.runtime.event import Event
    from anyhip.runtime.stream import Stream


class Captured(Protocol):
    """What an event holds when its latest record was made in a capture."""

    def order(self, stream: Stream) -> None:
        """Make the stream wait for the record, pulling it into the capture if need be."""

    def refuse(self, call: str) -> NoReturn:
        """Raise for a host wait or query of the event."""


class Sink(Protocol):
    """An open capture, as `Stream.capture` holds it."""

    def add(self, stream: Stream, command: Command) -> None:
        """Take a command that the stream would have run."""

    def record(self, stream: Stream, event: Event) -> Captured:
        """Take an event record."""

    def wait_outside(self, stream: Stream, event: Event) -> None:
        """Take a wait for an event that was recorded outside any capture."""

    def refuse(self, call: str) -> NoReturn:
        """Raise for a host wait or query of one of its streams."""

    def abandon(self, stream: Stream) -> None:
        """One of its streams is being destroyed."""


# The captures that are open. Callers test it first, so the guards cost nothing when it is empty.
OPEN: list[Sink] = []


def guard_unsafe(call: str) -> None:
    """Raise if this thread's mode forbids host waits and allocation now (CAP-6, CAP-7)."""


def guard_null_stream(device: Device, call: str) -> None:
    """Raise if the null stream would wait for a capturing stream (CAP-5)."""


def guard_device(device: Device, call: str) -> None:
    """Raise if a capture is open on the device (CAP-5)."""
