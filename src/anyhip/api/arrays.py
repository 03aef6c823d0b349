"""Typed, shaped device memory."""

from __future__ import annotations

from functools import reduce
from math import prod
from operator import index
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from anyhip.api.buffers import Buffer, buffer_over
from anyhip.api.devices import Device
from anyhip.api.interop import exports
from anyhip.api.interop.dlpack import Viewable, host_address
from anyhip.api.interop.elements import HOST, element_of
from anyhip.api.interop.exports import wait_for
from anyhip.api.interop.foreign import Borrowed, Foreign, home_of
from anyhip.api.pools import Pool, array_buffer
from anyhip.api.streams import Stream, resolve
from anyhip.base.commands import Copy, Fill, make_row
from anyhip.base.errors import ArgumentError, InvalidValueError
from anyhip.memory.copies import checks, submission
from anyhip.memory.copies.submission import download, upload
from anyhip.runtime.device import Device as CoreDevice
from anyhip.runtime.stream import Stream as CoreStream

ShapeLike = int | tuple[int, ...] | list[int]

# Looking them up would slow small copies.
_NDARRAY, _new_ndarray, _as_ndarray = np.ndarray, np.empty, np.asarray
_download_streams: dict[CoreDevice, CoreStream] = {}


class Array(Viewable):
    """Elements in C order in a `Buffer`. It has no arithmetic: kernels do the computing.

    Make one with `array`, `empty` or `zeros`, or as a view of a buffer from `offset` bytes on.
    Its memory is freed once it and its views are dropped and no stream or graph uses it.
    """

    def __init__(self, buffer: Buffer, shape: ShapeLike, dtype: DTypeLike, offset: int = 0) -> None:
        if not isinstance(buffer, Buffer):
            raise ArgumentError(f"an Array views a Buffer, not {buffer!r}; use anyhip.array(data)")
        self.shape = _checked_shape(shape)
        self.dtype = np.dtype(dtype)
        self._element = element_of(self.dtype)
        self.nbytes = prod(self.shape) * self.dtype.itemsize
        if not 0 <= index(offset) <= buffer.size - self.nbytes:
            raise InvalidValueError(
                f"{self.nbytes} bytes at offset {offset} do not fit a buffer of {buffer.size}"
            )
        if offset % self.dtype.alignment:
            raise InvalidValueError(f"offset {offset} is not aligned for {self.dtype}")
        self.buffer = buffer
        self.read_only = False
        self._loan: exports.Loan | None = None
        self.address = buffer.address + index(offset)

    def __repr__(self) -> str:
        return f"<Array {self.dtype} {self.shape} on device {self.device.ordinal}>"

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an Array of no dimensions has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        raise ArgumentError("an Array has no truth value: test its `size`, or its `numpy()`")

    def __int__(self) -> int:  # Python would otherwise parse its bytes as digits.
        return int(self.numpy())

    def __float__(self) -> float:
        return float(self.numpy())

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def device(self) -> Device:
        return self.buffer.device

    # Views

    def __getitem__(self, rows: int | slice | tuple[int | slice, ...]) -> Array:
        """A view of one row, or of a run of rows. Integers may come before the last index."""
        if isinstance(rows, tuple):
            if any(isinstance(each, slice | tuple) for each in rows[:-1]):
                raise InvalidValueError("an Array is contiguous, so only its last index is a slice")
            if len(rows) > self.ndim:
                raise IndexError(f"{len(rows)} indices are too many for shape {self.shape}")
            return reduce(Array.__getitem__, rows, self)
        length = len(self)
        if isinstance(rows, slice):
            start, stop, step = rows.indices(length)
            if step != 1:
                raise InvalidValueError(f"an Array is contiguous, so it has no view of step {step}")
            shape = (max(stop - start, 0), *self.shape[1:])
        elif not hasattr(rows, "__index__"):
            raise ArgumentError(f"an Array takes integers and a slice as indices, not {rows!r}")
        elif -length <= rows < length:
            start, shape = index(rows) % length, self.shape[1:]
        else:
            raise IndexError(f"index {rows} is outside an Array of {length} rows")
        return self._view(shape, start * prod(self.shape[1:]) * self.dtype.itemsize)

    def reshape(self, shape: ShapeLike, *more: int) -> Array:
        """A view with another shape of the same size, in which one extent may be -1."""
        extents = (shape, *more) if more else shape
        return self._view(np.empty(self.shape, "V0").reshape(extents).shape, 0)  # type: ignore[arg-type]

    def _view(self, shape: tuple[int, ...], offset: int) -> Array:
        view = Array(self.buffer, shape, self.dtype, self.address - self.buffer.address + offset)
        view.read_only = self.read_only
        return view

    # Contents

    def copy(self, *, stream: Stream | None = None, pool: Pool | None = None) -> Array:
        """A new array with the same contents, made in stream order on the same device."""
        with self.device:
            return array(self, stream=stream, pool=pool)

    def copy_from(self, source: Array | ArrayLike, *, stream: Stream | None = None) -> None:
        """Overwrite it, in stream order. Host data has been read when this returns."""
        core = resolve(stream)
        self._require_writable()
        given = _on_device_or_host(source, self.dtype)
        if given.dtype is not self.dtype and given.dtype != self.dtype:
            raise ArgumentError(f"cannot copy an Array of {given.dtype} to {self.dtype}")
        if given.shape != self.shape:
            raise InvalidValueError(f"cannot copy shape {given.shape} into shape {self.shape}")
        if isinstance(given, Array):
            _copy_between(core, self, given)
        else:
            _upload(core, self, given)

    def fill(self, value: object, *, stream: Stream | None = None) -> None:
        """Set every element, in stream order."""
        element = np.zeros((), self.dtype)
        element[()] = value
        pattern = element.tobytes()
        for size in (1, 2, 4):
            if pattern == pattern[:size] * (len(pattern) // size) and self.address % size == 0:
                self._repeat(resolve(stream), int.from_bytes(pattern[:size], "little"), size)
                return
        # No memset is this wide, so set one element and keep doubling.
        flat, done = self.reshape(-1), min(self.size, 1)
        flat[:done].copy_from(element.reshape(1)[:done], stream=stream)
        while done < self.size:
            step = min(done, self.size - done)
            flat[done : done + step].copy_from(flat[:step], stream=stream)
            done += step

    def _repeat(self, stream: CoreStream, value: int, size: int) -> None:
        self._require_writable()
        resources = [self.buffer.resource]
        if self.nbytes and _is_borrowed(self, stream):
            stream.submit(Fill(self.address, value, size, self.nbytes, resources=resources))
        elif self.nbytes:
            fill = checks.make_fill(self.address, value, size, self.nbytes, resources=resources)
            submission.submit(stream, fill)

    def _require_writable(self) -> None:
        if self.read_only:
            raise InvalidValueError(f"{self!r} views a read-only array")

    def numpy(self) -> NDArray[Any]:
        """A copy on the host. It waits for the work that uses this memory, on every stream."""
        wait_for(self.buffer, "Array.numpy")
        result = _new_ndarray(self.shape, self.dtype)
        if self.nbytes:
            device, resources = self.buffer._device, [self.buffer.resource]
            # The command keeps the result alive, in case Ctrl-C ends the wait early.
            copy = make_row(host_address(result), self.address, self.nbytes, resources, result)
            download(_download_stream(device), device, copy)
        return result

    # Other libraries

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device._core.properties.dlpack_device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            if copy is False or tuple(dl_device) != (HOST, 0):
                raise BufferError(f"{self!r} is not on DLPack device {dl_device}")
            return self.numpy().__dlpack__(max_version=max_version)
        versioned = max_version is not None and max_version[0] >= 1
        if not copy:
            return exports.capsule(self, stream, versioned, False)
        exports.order_before(self.buffer, resolve(None))
        with self.device:
            return exports.capsule(array(self), stream, versioned, True)

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        interface = exports.cuda_interface(self)
        if self._loan is None:  # Consumers never say when they are done, so it is for good.
            self._loan = exports.lend_to_all(self.buffer)
        return interface

    def _host_view(self) -> NDArray[Any]:
        return exports.host_view(self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an Array becomes a NumPy array only by a copy")
        return np.asarray(self.numpy(), dtype)


def _is_borrowed(array: Array, stream: CoreStream) -> bool:
    """Whether it is another library's memory, which the address space does not know."""
    borrowed = isinstance(array.buffer.resource, Foreign)
    if borrowed and not array.buffer.usable_on(stream.device):
        raise InvalidValueError(f"{array!r} is borrowed, so only a stream of its device can use it")
    return borrowed


def _copy_between(stream: CoreStream, target: Array, source: Array) -> None:
    resources = [target.buffer.resource, source.buffer.resource]
    places = target.address, source.address, target.nbytes
    if not (_is_borrowed(target, stream) or _is_borrowed(source, stream)):
        submission.submit(stream, checks.make_copy(*places, resources=resources))
    elif not (target.buffer.usable_on(stream.device) and source.buffer.usable_on(stream.device)):
        raise InvalidValueError("borrowed memory is copied only within its device, or to the host")
    elif target.nbytes:
        stream.submit(Copy(*places, resources=resources))


def _upload(stream: CoreStream, target: Array, source: NDArray[Any]) -> None:
    resources = [target.buffer.resource]
    if not target.nbytes:
        return
    # The command keeps the source alive: a graph reads it again, and Ctrl-C may end the wait.
    kept = source if stream.capture is None else source.copy()
    copy = make_row(target.address, host_address(kept), target.nbytes, resources, kept)
    if stream.capture is None:
        upload(stream, target.buffer._device, copy, False)
    else:
        stream.submit(copy)


def _on_device_or_host(data: Any, dtype: DTypeLike | None) -> Array | NDArray[Any]:
    if isinstance(data, Array):
        return data
    if type(data) is not _NDARRAY and (
        getattr(data, "is_cuda", False) or hasattr(data, "__cuda_array_interface__")
    ):
        return _view_of(*home_of(data))
    return _as_ndarray(data, dtype, "C")


def _download_stream(device: CoreDevice) -> CoreStream:
    """A stream of our own, so that a download waits behind nobody's unrelated work."""
    stream = _download_streams.get(device)
    if stream is None or stream.destroyed:
        stream = _download_streams[device] = device.create_stream(blocking=False)
    return stream


def _checked_shape(shape: ShapeLike) -> tuple[int, ...]:
    try:
        extents = tuple(map(index, shape)) if isinstance(shape, tuple | list) else (index(shape),)
    except TypeError:
        raise ArgumentError(f"a shape is an integer or a tuple of them, not {shape!r}") from None
    if extents and min(extents) < 0:
        raise InvalidValueError(f"shape {extents} has a negative extent")
    return extents


def empty(
    shape: ShapeLike,
    dtype: DTypeLike = "float64",
    *,
    stream: Stream | None = None,
    pool: Pool | None = None,
) -> Array:
    """An array that is not initialised, allocated in stream order."""
    extents, kind = _checked_shape(shape), np.dtype(dtype)
    element_of(kind)
    size = prod(extents) * kind.itemsize
    if pool is None:
        return Array(array_buffer(size, resolve(stream)), extents, kind)
    if not isinstance(pool, Pool):
        raise ArgumentError(f"expected a Pool or None, not {pool!r}")
    return Array(pool.allocate(size, stream=stream), extents, kind)


def zeros(
    shape: ShapeLike,
    dtype: DTypeLike = "float64",
    *,
    stream: Stream | None = None,
    pool: Pool | None = None,
) -> Array:
    """An array of zero bytes, allocated and cleared in stream order."""
    result = empty(shape, dtype, stream=stream, pool=pool)
    result._repeat(resolve(stream), 0, 1)
    return result


def zeros_like(
    other: Array | ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    stream: Stream | None = None,
    pool: Pool | None = None,
) -> Array:
    """`zeros` with the other's shape and dtype, and on its device if it is an `Array`."""
    model = _on_device_or_host(other, None)
    with model.device if isinstance(model, Array) else Device():
        return zeros(model.shape, model.dtype if dtype is None else dtype, stream=stream, pool=pool)


def array(
    data: Array | ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    stream: Stream | None = None,
    pool: Pool | None = None,
) -> Array:
    """A copy of host data or of another array, allocated and written in stream order."""
    source = _on_device_or_host(data, dtype)
    kind = (source.dtype if dtype is None else np.dtype(dtype)).newbyteorder("=")
    result = empty(source.shape, kind, stream=stream, pool=pool)
    result.copy_from(source, stream=stream)
    return result


def asarray(data: object) -> Array:
    """A view of another library's contiguous array, on the device that can use it. No copy."""
    if isinstance(data, Array):
        return data
    device, foreign = home_of(data)
    if foreign.is_copy():
        raise InvalidValueError("the array's library exports only a copy: use anyhip.array")
    return _view_of(device, foreign)


def _view_of(device: CoreDevice, foreign: Foreign) -> Array:
    if not foreign.contiguous:
        raise InvalidValueError(
            "the array is strided, misaligned or a lazy view: pass a contiguous copy"
        )
    try:
        known = isinstance(foreign.dtype, np.dtype)
        dtype = foreign.dtype if known else np.dtype(str(foreign.dtype).removeprefix("torch."))
    except TypeError:
        raise ArgumentError(f"NumPy has no dtype for {foreign.dtype}") from None
    shape = tuple(foreign.owner.shape)
    memory = Borrowed(foreign, prod(shape) * dtype.itemsize, device)
    view = Array(buffer_over(memory, device.null_stream), shape, dtype)
    view.read_only = foreign.read_only
    return view
