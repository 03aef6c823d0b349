"""Running a command on another device than that of its stream."""

from __future__ import annotations

from anyhip.base.commands import Command
from anyhip.base.lock import Lock
from anyhip.runtime.device import Device
from anyhip.runtime.observers import OBSERVERS
from anyhip.runtime.stream import Stream

_lock = Lock()
# For each device, streams that run other devices' commands there, and whom each last served.
_helpers: dict[Device, dict[Stream, Stream]] = {}


def submit_elsewhere(stream: Stream, device: Device, command: Command) -> None:
    """Have another device run a command in this stream's order. No clock learns of the detour."""
    count = stream.tick()
    helper = _take_helper(device, stream)
    try:
        helper.wait_privately(stream, count)
        for observer in OBSERVERS:
            observer.delegated(stream, helper)
        helper.submit(command)
        stream.wait_privately(helper, helper.count)
    finally:
        with _lock:
            _helpers[device][helper] = stream


def _take_helper(device: Device, client: Stream) -> Stream:
    """A stream that cannot hold the client up: idle, or busy only with the client's work."""
    with _lock:
        known = _helpers.setdefault(device, {})
        for helper, served in list(known.items()):
            if served is client or helper.reached(helper.count):
                del known[helper]
                if not helper.destroyed:  # By a reset.
                    return helper
    return device.create_stream(blocking=False)
