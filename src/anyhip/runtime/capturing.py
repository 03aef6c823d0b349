"""Where streams and events meet stream capture, which a higher layer implements.

The guards hold the rules on what may be called while a capture is open (CAP-5 to CAP-8).
"""

from __future__ import annotations

from _thread import _local
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

from anyhip.base.errors import CaptureError, Status

if TYPE_CHECKING:
    from anyhip.base.commands import Command
    from anyhip.runtime.device import Device
    from anyhip.runtime.event import Event
    from anyhip.runtime.stream import Stream
    from anyhip.space.allocation import Allocation


class Mode(IntEnum):
    """How strictly a capture, or a thread, forbids unsafe calls. The values are HIP's."""

    GLOBAL = 0
    THREAD_LOCAL = 1
    RELAXED = 2


class Caller:
    """A thread's mode. It also identifies the thread, since thread numbers are used again."""

    def __init__(self) -> None:
        self.mode = Mode.GLOBAL


class Captured(Protocol):
    """What an event holds when its latest record was made in a capture."""

    def order(self, stream: Stream) -> None:
        """Make the stream wait for the record, pulling it into the capture if need be."""

    def refuse(self, call: str) -> NoReturn:
        """Raise for a host wait or query of the event."""


class Sink(Protocol):
    """An open capture, as `Stream.capture` holds it."""

    mode: Mode
    owner: Caller

    def streams(self) -> list[Stream]:
        """The stream that began it, and those that were pulled in."""

    def add(self, stream: Stream, command: Command) -> None:
        """Take a command that the stream would have run."""

    def allocate(self, stream: Stream, pool: Any, size: int) -> Allocation:
        """Take an allocation from a pool, which lends only its device and access."""

    def free(self, stream: Stream, allocation: Allocation) -> None:
        """Take a stream-ordered free."""

    def record(self, stream: Stream, event: Event) -> Captured:
        """Take an event record."""

    def wait_outside(self, stream: Stream, event: Event) -> None:
        """Take a wait for an event that was recorded outside any capture."""

    def refuse(self, call: str) -> NoReturn:
        """Raise for a call that one of its streams cannot take, such as a host wait."""

    def invalidate(self, cause: str) -> None:
        """Make all further work fail, blaming this thread and the cause."""

    def abandon(self, stream: Stream) -> None:
        """One of its streams is being destroyed."""


# The captures that are open. Callers test it first, so the guards cost nothing when it is empty.
OPEN: list[Sink] = []
_threads = _local()


def caller() -> Caller:
    """The calling thread."""
    try:
        known: Caller = _threads.caller
    except AttributeError:
        known = _threads.caller = Caller()
    return known


def guard_unsafe(call: str) -> None:
    """Raise if this thread's mode forbids host waits and allocation now (CAP-6, CAP-7)."""
    _refuse(
        _forbidding(),
        call,
        "it would not be replayed. Move it out of the capture, or use the relaxed mode",
        Status.hipErrorStreamCaptureUnsupported,
    )


def guard_null_stream(device: Device, call: str) -> None:
    """Raise if the null stream would wait for a capturing stream (CAP-5)."""
    _refuse(
        blocking_captures(device),
        call,
        "the null stream would wait for a capturing stream. Use another stream",
        Status.hipErrorStreamCaptureImplicit,
    )


def guard_synchronous(device: Device, call: str) -> None:
    """Raise if a synchronous copy or memset is not allowed now (CAP-5)."""
    _refuse(
        blocking_captures(device) + _forbidding(),
        call,
        "it is synchronous. Use the asynchronous form, on the capturing stream",
        Status.hipErrorStreamCaptureImplicit,
    )


def guard_device(device: Device, call: str) -> None:
    """Raise if a capture is open on the device (CAP-5)."""
    _refuse(
        [each for each in OPEN.copy() if any(one.device is device for one in each.streams())],
        call,
        "captured work does not run, so it cannot be waited for",
        Status.hipErrorStreamCaptureUnsupported,
    )


def blocking_captures(device: Device) -> list[Sink]:
    """The captures with a stream that the device's null stream would wait for."""
    return [
        capture
        for capture in OPEN.copy()
        if any(stream.blocking and stream.device is device for stream in capture.streams())
    ]


def _forbidding() -> list[Sink]:
    thread = caller()
    if thread.mode is Mode.RELAXED:
        return []
    return [
        capture
        for capture in OPEN.copy()
        if (capture.owner is thread and capture.mode is not Mode.RELAXED)
        or (capture.mode is Mode.GLOBAL and thread.mode is Mode.GLOBAL)
    ]


def _refuse(captures: list[Sink], call: str, reason: str, status: Status) -> None:
    if captures:
        for capture in captures:
            capture.invalidate(call)
        raise CaptureError(f"{call} is not allowed during a capture: {reason}", status)
