# cython: nonecheck=True
"""Streams and events, as Python programs see them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from operator import index
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from anyhip.api.devices import Device, resolve_device
from anyhip.base.errors import ArgumentError, InvalidValueError
from anyhip.runtime import foreign_streams, process
from anyhip.runtime.current import enter
from anyhip.runtime.event import Event as CoreEvent
from anyhip.runtime.finalizers import defer, drain
from anyhip.runtime.stream import Stream as CoreStream

if TYPE_CHECKING:
    from anyhip.api.graphs import Graph

_wrappers: WeakValueDictionary[CoreStream, Stream] = WeakValueDictionary()


class Stream:
    """A sequence of work that runs in order, beside other streams.

    `with` makes it and its device current for this thread. A `blocking` stream and the device's
    default stream wait for each other's earlier work. Priorities go from -1, the highest, to 1.
    On a `threaded` one a native thread calls the GPU's driver, which makes launches cheaper for
    the caller; the default follows `AMD_DIRECT_DISPATCH`.
    Dropping a stream lets its pending work finish.
    """

    _core: CoreStream
    _owned: bool
    _wrapped: object

    def __init__(
        self,
        device: Device | int | None = None,
        *,
        blocking: bool = True,
        priority: int = 0,
        threaded: bool | None = None,
    ) -> None:
        self._owned = False
        threaded = None if threaded is None else bool(threaded)
        self._core = resolve_device(device).create_stream(bool(blocking), index(priority), threaded)
        self._owned = True
        _wrappers[self._core] = self

    @staticmethod
    def wrap(stream: object, device: Device | int | None = None) -> Stream:
        """Another library's CUDA stream, or a native handle, as a blocking stream.

        It is kept alive; a bare handle must stay valid until this and its work have gone.
        """
        handle, gpu = _native_handle(stream)
        core = resolve_device(device)
        if device is None:
            gpus = [
                each for each in (core, *process.devices()) if each.properties.cuda_ordinal >= 0
            ]
            core = next(
                iter([one for one in gpus if gpu in (-1, one.properties.cuda_ordinal)]), core
            )
        if core.properties.cuda_ordinal >= 0 and gpu not in (-1, core.properties.cuda_ordinal):
            raise InvalidValueError(f"the stream is on GPU {gpu}, and {core!r} is not")
        found = foreign_streams.wrap(core, handle, stream)
        return _wrapper(foreign_streams.stream_of(found), found)

    def __cuda_stream__(self) -> tuple[int, int]:
        drain()
        return 0, foreign_streams.handle_of(self._core)

    def __del__(self) -> None:
        if self._owned:
            defer(self._core.close)

    def __repr__(self) -> str:
        return f"<Stream: {self._core!r}>"

    def __enter__(self) -> Stream:
        state = enter()
        state.saved.append(state.stream)
        state.select(self._core)
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        state = enter()
        state.select(state.saved.pop())

    @property
    def device(self) -> Device:
        return Device(self._core.device.ordinal)

    @property
    def blocking(self) -> bool:
        return self._core.blocking

    @property
    def priority(self) -> int:
        return self._core.priority

    def synchronize(self) -> None:
        """Wait for its work so far."""
        drain()
        self._core.synchronize()

    def query(self) -> bool:
        """Whether its work so far has finished."""
        drain()
        return self._core.query()

    def record(self, *, timing: bool = False) -> Event:
        """A new event that stands for its work so far."""
        event = Event(self._core.device.ordinal, timing=timing)
        event.record(self)
        return event

    def wait(self, other: Event | Stream) -> None:
        """Hold its later work until an event, or another stream's work so far, has finished."""
        drain()
        event = other.record() if isinstance(other, Stream) else other
        if not isinstance(event, Event):
            raise ArgumentError(f"a stream waits for an Event or a Stream, not {other!r}")
        event._core.order(self._core)

    def call(self, function: Callable[..., object], *arguments: object) -> None:
        """Run a function on another thread, in stream order. Later work waits for it.

        It may not wait for a device. If it raises, the device's next synchronization does.
        """
        drain()
        if not callable(function):
            raise ArgumentError(f"a host function must be callable, and {function!r} is not")
        self._core.submit(self._core.device.host_calls.command(partial(function, *arguments)))

    def capture(self, **options: Any) -> AbstractContextManager[Graph]:
        """Record the work of a `with` block into a graph, in place of running it."""
        from anyhip.api.graphs import capture

        return capture(self, **options)


class Event:
    """A point in a stream's work. Until it is recorded it counts as finished."""

    _core: CoreEvent

    def __init__(self, device: Device | int | None = None, *, timing: bool = False) -> None:
        self._core = CoreEvent(resolve_device(device), bool(timing))

    def __repr__(self) -> str:
        return f"<Event of device {self._core.device.ordinal}>"

    @property
    def device(self) -> Device:
        return Device(self._core.device.ordinal)

    def record(self, stream: Stream | None = None) -> None:
        """Stand for the work so far of a stream, by default the current one."""
        target, core = resolve(stream), self._core
        core.record(target)
        if self._core is not core:  # Another thread has sent it to another process meanwhile.
            self._core.record(target)

    def _replace(self, old: CoreEvent, new: CoreEvent) -> CoreEvent:
        """Change cores, unless `old` has had a record since `new` took it over. Gives the core."""
        if self._core is old and old.point is new.point:
            self._core = new
        return self._core

    def synchronize(self) -> None:
        """Wait for the recorded work."""
        drain()
        self._core.synchronize()

    def query(self) -> bool:
        """Whether the recorded work has finished."""
        drain()
        return self._core.query()

    def milliseconds_since(self, start: Event) -> float:
        """The device's time from one finished event to this one. Both need `timing=True`."""
        drain()
        if not isinstance(start, Event):
            raise ArgumentError(f"time is measured from an Event, not from {start!r}")
        return self._core.since(start._core)


def resolve(stream: object) -> CoreStream:
    """Begin an API call, and give the runtime's stream for its `stream=` argument."""
    if stream is None:
        return enter().stream
    if not isinstance(stream, Stream):
        raise ArgumentError(f"expected a Stream or None, not {stream!r}")
    drain()
    wrapper = stream
    if wrapper._core is None:
        raise ArgumentError("this Stream's constructor was never run")
    return wrapper._core


def current_stream() -> Stream:
    """This thread's current stream: the device's default stream, outside any `with`."""
    return _wrapper(enter().stream, None)


def _wrapper(core: CoreStream, wrapped: object) -> Stream:
    wrapper = _wrappers.get(core)
    if wrapper is None:
        wrapper = Stream.__new__(Stream)
        wrapper._core, wrapper._owned = core, False
        _wrappers[core] = wrapper
    if wrapped is not None:
        wrapper._wrapped = wrapped
    return wrapper


def _native_handle(stream: Any) -> tuple[int, int]:
    """A foreign stream's handle, and its GPU's ordinal, or -1 if it does not say."""
    if hasattr(stream, "__cuda_stream__"):
        handle = stream.__cuda_stream__()[1]
    else:
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or isinstance(handle, bool):
        raise ArgumentError(f"expected a CUDA stream or its handle, not {stream!r}")
    gpu = getattr(stream, "device_index", getattr(stream, "device_id", -1))
    return handle, gpu if isinstance(gpu, int) else -1
