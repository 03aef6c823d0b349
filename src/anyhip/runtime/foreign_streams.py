"""Streams that other libraries use too, found by their native handles."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from weakref import WeakValueDictionary

from anyhip.base.errors import InvalidValueError
from anyhip.base.lock import Lock
from anyhip.runtime import finalizers
from anyhip.runtime.device import Device
from anyhip.runtime.stream import Stream

LEGACY, PER_THREAD = 1, 2  # The driver's handles for its two default streams.
_FIRST_ADDRESS = 4096


class Wrapped:
    """Another library's stream as one of ours. Both last for as long as this is held."""

    def __init__(self, stream: Stream, owner: object) -> None:
        self.stream = stream
        self._owner = owner

    def __del__(self) -> None:
        self._defer(partial(self._close, self.stream, self._owner))

    _defer = staticmethod(finalizers.defer)

    @staticmethod
    def _close(stream: Stream, owner: object) -> None:
        """Closing places a last fence, so the owner must keep the handle valid until then."""
        if stream.captured_by_driver():
            stream.device.when_idle(partial(Wrapped._close, stream, owner))
        else:
            stream.close()


_lock = Lock()  # Makes each handle one stream. Device and stream locks are taken under it.
_wrapped: WeakValueDictionary[tuple[Device, int], Wrapped] = WeakValueDictionary()
_default_streams: dict[Device, Wrapped] = {}  # Held for good, as their handle never ends.
_handles: dict[Stream, int] = {}  # Of the streams that are shared.
_sweep_at = 0  # The size of `_handles` at which destroyed streams are next taken out.
_lent: dict[tuple[Device, int], Stream] = {}  # The shared streams that are our own.
_intercepts: dict[Stream, Callable[[], bool] | None] = {}  # For the streams that we are capturing.


def handle_of(stream: Stream) -> int:
    """The stream's native handle, which makes it a shared stream."""
    stream.require_alive()
    handle = _handles.get(stream)
    if handle is None:
        handle = stream.share(None)  # It may wait for the stream's own thread, so no lock is held.
        with _lock:
            _forget_destroyed()
            _handles[stream] = handle
            _lent[stream.device, handle] = stream
    if stream in _intercepts and _intercepts[stream] is None:
        _intercepts[stream] = _intercept(stream)
    return handle


def wrap(device: Device, handle: int, owner: object) -> Wrapped | Stream:
    """The stream with this handle: one of our own, or else a wrapper that keeps `owner` alive.

    A thread's default stream and the legacy one wait for each other, so that one stands for both.
    """
    if handle in (0, PER_THREAD):
        handle = LEGACY
    if handle != LEGACY and not _FIRST_ADDRESS <= handle < 1 << 64:
        raise InvalidValueError(f"{handle} is not the handle of a CUDA stream")
    with _lock:
        own = _lent.get((device, handle))
        if own is not None and not own.destroyed:
            return own
        wrapped = _wrapped.get((device, handle))
        if wrapped is None or wrapped.stream.destroyed:
            queue = device.backend.wrap(handle)
            stream = device.create_stream()
            wrapped = _wrapped[device, handle] = Wrapped(stream, owner)
            stream.share(queue)
            _forget_destroyed()
            _handles[stream] = handle
            if handle == LEGACY:
                _default_streams[device] = wrapped
        return wrapped


def stream_of(found: Wrapped | Stream) -> Stream:
    return found.stream if isinstance(found, Wrapped) else found


def _forget_destroyed() -> None:
    global _sweep_at
    if len(_handles) < _sweep_at:
        return
    for stream in [each for each in _handles if each.destroyed]:
        key = stream.device, _handles.pop(stream)
        if _lent.get(key) is stream:
            del _lent[key]
    _sweep_at = 2 * len(_handles)


def settle(device: Device) -> None:
    """Place a fence on the driver's default stream, which takes none while intercepted."""
    wrapped = _default_streams.get(device)
    if wrapped is not None:
        wrapped.stream.reached(wrapped.stream.count)


def _intercept(stream: Stream) -> Callable[[], bool]:
    """Catch other libraries' work on a shared stream, until the result is called."""
    stream.point(False)  # No fence can be placed meanwhile.
    return stream.device.backend.intercept(stream.queue)


def begin_intercept(stream: Stream) -> None:
    """A capture takes the stream: catch what other libraries put on it, once it is shared."""
    stream.require_uncaptured()
    _intercepts[stream] = _intercept(stream) if stream.shared else None


def end_intercept(stream: Stream) -> bool:
    """The capture lets the stream go. Whether another library put work on it."""
    end = _intercepts.pop(stream, None)
    return end is not None and end()
