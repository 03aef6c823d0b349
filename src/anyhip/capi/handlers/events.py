"""Events."""

from __future__ import annotations

from anyhip.base.errors import InvalidValueError, Status
from anyhip.capi import abi
from anyhip.capi.bridge import handles
from anyhip.runtime.current import enter
from anyhip.runtime.event import Event
from anyhip.runtime.stream import Stream

# At most one of these may be set. Every record releases to the whole system.
_RELEASES = abi.hipEventDisableSystemFence, abi.hipEventReleaseToDevice, abi.hipEventReleaseToSystem
_OTHERS = abi.hipEventBlockingSync | abi.hipEventDisableTiming | abi.hipEventInterprocess


def hipEventCreateWithFlags(flags: int) -> Event:
    timing = not flags & abi.hipEventDisableTiming
    if flags & ~_OTHERS not in (0, *_RELEASES):
        raise InvalidValueError(f"{flags:#x} is not a set of event flags")
    if not flags & abi.hipEventInterprocess:
        return Event(enter().device, timing)
    if timing:
        raise InvalidValueError("hipEventInterprocess needs hipEventDisableTiming")
    from anyhip.ipc.events import SharedEvent

    return SharedEvent(enter().device, False)


def hipEventCreate() -> Event:
    return hipEventCreateWithFlags(abi.hipEventDefault)


def hipEventDestroy(event: Event) -> None:
    handles.events.remove(event)


def hipEventRecord(event: Event, stream: Stream) -> None:
    event.record(stream)


def hipEventQuery(event: Event) -> Status | None:
    return None if event.query() else Status.hipErrorNotReady


def hipEventSynchronize(event: Event) -> None:
    event.synchronize()


def hipEventElapsedTime(start: Event, stop: Event) -> float:
    return stop.since(start)
