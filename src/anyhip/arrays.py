"""Typed, shaped device memory."""

from __future__ import annotations

from math import prod
from operator import index
from sys import intern
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from anyhip.base.errors import ArgumentError, InvalidValueError
from anyhip.devices import Device
from anyhip.memory import copies
from anyhip.pools import Buffer, Pool, array_buffer
from anyhip.runtime.device import Device as CoreDevice
from anyhip.runtime.stream import Stream as CoreStream
from anyhip.streams import Stream, resolve

ShapeLike = int | tuple[int, ...] | list[int]

_elements: dict[np.dtype[Any], str] = {}
_download_streams: dict[CoreDevice, CoreStream] = {}


class Array:
    """Elements in C order in a `Buffer`. It has no arithmetic: kernels do the computing.

    Make one with `array`, `empty` or `zeros`, or as a view of a buffer from `offset` bytes on.
    Its memory is freed once it and its views are dropped and no stream or graph uses it.
    """

    def __init__(self, buffer: Buffer, shape: ShapeLike, dtype: DTypeLike, offset: int = 0) -> None:
        if not isinstance(buffer, Buffer):
            raise ArgumentError(f"an Array views a Buffer, not {buffer!r}; use anyhip.array(data)")
        self.shape = _checked_shape(shape)
        self.dtype = np.dtype(dtype)
        self._element = _element_of(self.dtype)
        self.nbytes = prod(self.shape) * self.dtype.itemsize
        if not 0 <= index(offset) <= buffer.size - self.nbytes:
            raise InvalidValueError(
                f"{self.nbytes} bytes at offset {offset} do not fit a buffer of {buffer.size}"
            )
        if offset % self.dtype.alignment:
            raise InvalidValueError(f"offset {offset} is not aligned for {self.dtype}")
        self.buffer = buffer
        self.address = buffer.address + index(offset)

    def __repr__(self) -> str:
        return f"<Array {self.dtype} {self.shape} on device {self.device.ordinal}>"

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an Array of no dimensions has no length")
        return self.shape[0]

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

    def __getitem__(self, rows: int | slice) -> Array:
        """A view of one row, or of a run of rows."""
        length = len(self)
        if isinstance(rows, slice):
            start, stop, step = rows.indices(length)
            if step != 1:
                raise InvalidValueError(f"an Array is contiguous, so it has no view of step {step}")
            shape = (max(stop - start, 0), *self.shape[1:])
        elif not hasattr(rows, "__index__"):
            raise ArgumentError(f"an Array takes one integer or slice as index, not {rows!r}")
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
        return Array(self.buffer, shape, self.dtype, self.address - self.buffer.address + offset)

    # Contents

    def copy_from(self, source: Array | ArrayLike, *, stream: Stream | None = None) -> None:
        """Overwrite it, in stream order. Host data has been read when this returns."""
        core = resolve(stream)
        resources = [self.buffer.resource]
        owner = None
        if isinstance(source, Array):
            if source.dtype != self.dtype:
                raise ArgumentError(f"cannot copy an Array of {source.dtype} to {self.dtype}")
            shape, address = source.shape, source.address
            resources.append(source.buffer.resource)
        else:
            data = np.asarray(source, self.dtype, order="C")
            if core.capture is not None:  # The graph reads it at every launch.
                data = owner = data.copy()
            shape, address = data.shape, data.ctypes.data
        if shape != self.shape:
            raise InvalidValueError(f"cannot copy shape {shape} into shape {self.shape}")
        if self.nbytes:
            copy = copies.make_copy(
                self.address, address, self.nbytes, resources=resources, owner=owner
            )
            copies.submit(core, copy)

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
        resources = [self.buffer.resource]
        if self.nbytes:
            fill = copies.make_fill(self.address, value, size, self.nbytes, resources=resources)
            copies.submit(stream, fill)

    def numpy(self) -> NDArray[Any]:
        """A copy on the host. It waits for the work that uses this memory, on every stream."""
        device = self._wait("Array.numpy")
        result = np.empty(self.shape, self.dtype)
        if self.nbytes:
            resources = [self.buffer.resource]
            copy = copies.make_copy(
                result.ctypes.data, self.address, self.nbytes, resources=resources
            )
            copies.finish(_download_stream(device), copy)
        return result

    def _wait(self, call: str) -> CoreDevice:
        """Block until no pending work uses the memory, and report a fault."""
        capture = resolve(None).capture
        if capture is not None:
            capture.refuse(call)
        for stream, count in self.buffer.resource.uses().items():
            cast(CoreStream, stream).wait_until(count)
        device = self.device._core
        device.synchronized()
        return device

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an Array becomes a NumPy array only by a copy")
        return np.asarray(self.numpy(), dtype)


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


def _element_of(dtype: np.dtype[Any]) -> str:
    """The scalar type that kernels see. A record or complex number of one type counts as that."""
    element = _elements.get(dtype)
    if element is None:
        if dtype.hasobject or not dtype.isnative or dtype.subdtype or not dtype.itemsize:
            raise ArgumentError(f"a device cannot hold elements of {dtype!r}")
        if dtype.names:
            kinds = {_element_of(dtype[name].base) for name in dtype.names}
            element = kinds.pop() if len(kinds) == 1 else "record"
        else:
            element = f"float{dtype.itemsize * 4}" if dtype.kind == "c" else dtype.name
        element = _elements[dtype] = intern(element)
    return element


def empty(
    shape: ShapeLike,
    dtype: DTypeLike = "float64",
    *,
    stream: Stream | None = None,
    pool: Pool | None = None,
) -> Array:
    """An array that is not initialised, allocated in stream order."""
    extents, kind = _checked_shape(shape), np.dtype(dtype)
    _element_of(kind)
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


def array(
    data: Array | ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    stream: Stream | None = None,
    pool: Pool | None = None,
) -> Array:
    """A copy of host data or of another array, allocated and written in stream order."""
    source = data if isinstance(data, Array) else np.asarray(data, dtype, order="C")
    kind = (source.dtype if dtype is None else np.dtype(dtype)).newbyteorder("=")
    result = empty(source.shape, kind, stream=stream, pool=pool)
    result.copy_from(source, stream=stream)
    return result
