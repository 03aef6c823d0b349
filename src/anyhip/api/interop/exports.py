"""Lending our memory to other libraries, in stream order."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from anyhip.api.buffers import Buffer
from anyhip.api.interop.dlpack import give
from anyhip.api.interop.elements import HOST, KINDS
from anyhip.api.interop.libraries import ON_HOST, Fixed, Library, active_libraries
from anyhip.base.clock import Resource
from anyhip.runtime import finalizers, foreign_streams
from anyhip.runtime.current import enter
from anyhip.runtime.device import Device
from anyhip.runtime.stream import Stream

if TYPE_CHECKING:
    from anyhip.api.arrays import Array


class Loan:
    """While it lives, our work on the buffer is ordered both ways with these libraries' work."""

    _defer = staticmethod(finalizers.defer)

    def __init__(self, buffer: Buffer, users: list[Any]) -> None:
        self._end = None
        resource = buffer.resource
        resource.foreign_users = [*(resource.foreign_users or ()), *users]
        self._end = partial(_end_loan, buffer, resource, users)

    def __del__(self) -> None:
        if self._end is not None:
            self._defer(self._end)


def _end_loan(buffer: Buffer, resource: Resource, users: list[Any]) -> None:
    """Whatever a library has launched so far may use the buffer, which is held till here."""
    remaining = list(resource.foreign_users or ())
    for user in users:
        remaining.remove(user)
        for stream in user.streams() if isinstance(user, Library) else [user.stream()]:
            if stream is not None:
                resource.touch(stream, stream.tick_quietly())
    resource.foreign_users = remaining or None


def pending_streams(buffer: Buffer) -> dict[Stream, int]:
    """The last command of each stream that may use the memory. At first that is its allocation."""
    resource = buffer.resource
    if resource.refusal is not None:
        raise resource.refusal()
    uses: dict[Any, int] = resource.uses()
    if not uses:
        uses[buffer._stream] = buffer._stream.count
    for user in resource.foreign_users or ():
        stream = user.stream()
        if stream is not None:
            uses[stream] = stream.tick_quietly()
    return uses


def wait_for(buffer: Buffer, call: str) -> None:
    """Block until no pending work uses the memory, and report a fault."""
    _refuse_in_capture(call)
    for stream, count in pending_streams(buffer).items():
        stream.require_uncaptured()
        stream.wait_until(count)
    buffer._device.report_failure()


def _refuse_in_capture(call: str) -> None:
    capture = enter().stream.capture
    if capture is not None:
        capture.refuse(call)


def order_before(buffer: Buffer, consumer: Stream) -> None:
    """Make a stream wait for the work that may use the memory."""
    for stream, count in pending_streams(buffer).items():
        if stream is not consumer and not stream.reached(count):
            stream.require_uncaptured()
            consumer.follow(stream.point(False))


def _libraries_on(device: Device, handle: int) -> list[Library]:
    """The known libraries whose current stream has this handle, and so may be asking."""
    return [each for each in active_libraries(device) if _legacy(each.handle()) == _legacy(handle)]


def _legacy(handle: int) -> int:
    return foreign_streams.LEGACY if handle in (0, foreign_streams.PER_THREAD) else handle


def capsule(array: Array, stream: int | None, versioned: bool, copied: bool) -> object:
    """A DLPack capsule. The consumer's stream, or else the host, waits for our pending work."""
    kind = KINDS.get(array.dtype.name)
    if kind is None:
        raise BufferError(f"DLPack has no type for {array.dtype}")
    if array.read_only and not versioned:
        raise BufferError("a read-only array needs DLPack 1: pass max_version")
    buffer, device = array.buffer, array.device._core
    place = device.properties.dlpack_device
    users: list[Any]
    if place[0] == HOST:
        if stream is not None and stream != -1:
            raise BufferError(f"host memory takes no stream, but got {stream}")
        users = ON_HOST
        wait_for(buffer, "a DLPack export")
    elif stream == -1:
        users = active_libraries(device)
    else:
        _refuse_in_capture("a DLPack export")
        users = _libraries_on(device, stream or foreign_streams.LEGACY)
        if users:
            order_before(buffer, users[0].stream())
        else:  # Nothing says how long that handle stays valid, so it is not touched.
            wait_for(buffer, "a DLPack export")
    loan = Loan(buffer, users)
    return give(loan, array.address, place, kind, array.shape, versioned, array.read_only, copied)


def _interface(array: Array) -> dict[str, object]:
    return {
        "version": 3,
        "shape": array.shape,
        "typestr": array.dtype.str,
        "descr": array.dtype.descr,
        "data": (array.address if array.nbytes else 0, array.read_only),
        "strides": None,
    }


def cuda_interface(array: Array) -> dict[str, object]:
    """`__cuda_array_interface__`. Its stream is the driver's default one, made to wait."""
    device = array.device._core
    if device.properties.cuda_ordinal < 0:
        raise AttributeError("memory of a CPU device has no __cuda_array_interface__")
    _refuse_in_capture("__cuda_array_interface__")
    order_before(array.buffer, Fixed(device, foreign_streams.LEGACY, None).stream())
    for each in active_libraries(device):  # PyTorch ignores the interface's stream.
        order_before(array.buffer, each.stream())
    return _interface(array) | {"stream": foreign_streams.LEGACY}


def lend_to_all(buffer: Buffer) -> Loan:
    device = buffer.device._core
    return Loan(buffer, active_libraries(device) or [Fixed(device, foreign_streams.LEGACY, None)])


class _HostLoan(Loan):
    __array_interface__: dict[str, object]


def host_view(array: Array) -> NDArray[Any]:
    """A NumPy array of the same memory, once our pending work on it has finished."""
    if not array.device.properties.host_visible:
        raise BufferError(f"the host cannot see the memory of {array!r}: use its numpy()")
    wait_for(array.buffer, "a view of an Array")
    if not array.nbytes:
        return np.empty(array.shape, array.dtype)
    loan = _HostLoan(array.buffer, ON_HOST)
    loan.__array_interface__ = _interface(array) | {"typestr": f"|V{array.dtype.itemsize}"}
    del loan.__array_interface__["descr"]
    return np.asarray(loan).view(array.dtype)
