"""Where other libraries put their work. Each class is a `runtime.foreign_users.ForeignUser`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from anyhip.runtime import foreign_streams
from anyhip.runtime.device import Device
from anyhip.runtime.foreign_streams import Wrapped
from anyhip.runtime.stream import Stream

_GPU_LIBRARIES = {"torch", "cupy", "jax", "numba", "warp"}
_CUPY_STREAMS = 64  # How many we keep wrapped, and so keep alive.


class Host:
    """A library that computes on the calling thread, so work on its memory must have finished."""

    def stream(self) -> None:
        return None


class Fixed:
    """A library that named one stream."""

    def __init__(self, device: Device, handle: int, owner: object) -> None:
        self._found = foreign_streams.wrap(device, handle, owner)

    def stream(self) -> Stream:
        return foreign_streams.stream_of(self._found)


class Library:
    """One with a current stream for each thread, on which it also orders its frees."""

    def __init__(self, device: Device) -> None:
        self.alone = [self]  # Ready to be a resource's `foreign_users`.
        self._device = device
        self._gpu = device.properties.cuda_ordinal
        self._known: dict[int, Wrapped | Stream] = {}
        self._handle = -1
        self._latest: Stream | None = None

    def handle(self) -> int:
        """The calling thread's current stream."""
        raise NotImplementedError

    def stream(self) -> Stream:
        handle, latest = self.handle(), self._latest
        if latest is None or handle != self._handle or latest.destroyed:
            found = self._known[handle] = self._wrap(handle)
            latest = foreign_streams.stream_of(found)
            self._handle, self._latest = handle, latest
        return latest

    def streams(self) -> list[Stream]:
        """The current stream, and the others that it has been seen to use."""
        self.stream()
        return [foreign_streams.stream_of(found) for found in list(self._known.values())]

    def is_only(self, stream: Stream) -> bool:
        """Whether it has never been seen to use another stream."""
        return self.stream() is stream and len(self._known) == 1

    def _wrap(self, handle: int) -> Wrapped | Stream:
        return foreign_streams.wrap(self._device, handle, None)


class Torch(Library):
    """PyTorch never destroys its streams."""

    def __init__(self, device: Device) -> None:
        Library.__init__(self, device)
        cuda = sys.modules["torch"].cuda
        public = lambda gpu: cuda.current_stream(gpu).cuda_stream  # noqa: E731
        self._current = getattr(sys.modules["torch"]._C, "_cuda_getCurrentRawStream", public)

    def handle(self) -> int:
        handle: int = self._current(self._gpu)
        return handle


class CuPy(Library):
    def __init__(self, device: Device) -> None:
        Library.__init__(self, device)
        self._current = sys.modules["cupy"].cuda.get_current_stream

    def handle(self) -> int:
        handle: int = self._current(self._gpu).ptr
        return handle

    def _wrap(self, handle: int) -> Wrapped | Stream:
        if handle not in self._known and len(self._known) >= _CUPY_STREAMS:
            oldest = self._known.pop(next(iter(self._known)))
            # Later frees will not wait for it.
            foreign_streams.stream_of(oldest).point(False).wait()
        return foreign_streams.wrap(self._device, handle, self._current(self._gpu))


ON_HOST = [Host()]
_libraries: dict[tuple[Any, Device], Library] = {}


def library(kind: type[Library], device: Device) -> Library:
    """The one object for a library on a device."""
    key = kind, device
    return _libraries.get(key) or _libraries.setdefault(key, kind(device))


def home_stream(stream: Stream, is_implied: bool, theirs: Stream | None) -> Stream:
    """Where a launch goes: to its arrays' library's stream, if nobody chose another."""
    if is_implied and stream.is_null and theirs is not None and theirs.device is stream.device:
        return theirs
    return stream


@contextmanager
def intercept_default_stream(stream: Stream) -> Iterator[None]:
    """While a blocking stream captures, refuse other libraries' default-stream work (CAP-5)."""
    if not (stream.blocking and sys.modules.keys() & _GPU_LIBRARIES):
        yield
        return
    foreign_streams.settle(stream.device)
    caught = stream.device.backend.intercept(None)
    try:
        yield
    finally:
        if caught() and stream.capture is not None:
            stream.capture.invalidate("another library's work on its default stream")


def active_libraries(device: Device) -> list[Library]:
    """Those that this process has loaded for GPUs."""
    torch = sys.modules.get("torch")
    found = [library(Torch, device)] if torch and torch.cuda.is_initialized() else []
    return [*found, library(CuPy, device)] if "cupy" in sys.modules else found
