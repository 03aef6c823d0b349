"""What each thread has made current. The C and Python APIs share it."""

from __future__ import annotations

from anyhip.base.thread_state import forget_latest, own_state, set_own_state
from anyhip.runtime import process
from anyhip.runtime.device import Device
from anyhip.runtime.finalizers import defer, drain
from anyhip.runtime.hooks import HOOKS
from anyhip.runtime.hostcalls import on_queue_thread
from anyhip.runtime.stream import Stream


class ThreadState:
    """`stream` is always one of `device`'s: its null stream, unless Python chose another."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.stream = device.null_stream
        self.runs_host_functions = on_queue_thread()
        self.saved: list[Stream] = []  # What the open `with` blocks will restore.
        self._own_streams: dict[Device, Stream] = {}

    def __del__(self) -> None:
        forget_latest()
        for stream in self._own_streams.values():
            defer(stream.close)

    def select(self, stream: Stream) -> None:
        """Make the stream and its device current."""
        if self.device is not stream.device:
            self.device = stream.device
            HOOKS.current_changed()
        self.stream = stream

    def own_stream(self) -> Stream:
        """`hipStreamPerThread` of the current device. It ends with the thread."""
        stream = self._own_streams.get(self.device)
        if stream is None or stream.destroyed:
            stream = self._own_streams[self.device] = self.device.create_stream()
        return stream


def enter() -> ThreadState:
    """Begin an API call: run deferred finalizers, and return the calling thread's state."""
    drain()
    state: ThreadState | None = own_state()
    if state is None:
        state = ThreadState(process.device(0))
        set_own_state(state)
    return state
