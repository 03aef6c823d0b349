"""Pools and buffers, as Python programs see them."""

from __future__ import annotations

from operator import index
from typing import Any, NamedTuple

from anyhip.backend.seam import Access
from anyhip.base.clock import Resource
from anyhip.base.errors import ArgumentError, InvalidValueError
from anyhip.devices import Device, resolve_device
from anyhip.memory.device import memory_of, set_pool_access
from anyhip.memory.pool import KEEP_ALL, MemoryPool
from anyhip.runtime.finalizers import defer, drain
from anyhip.runtime.stream import Stream as CoreStream
from anyhip.space.allocation import Allocation
from anyhip.streams import Stream, resolve

_LARGEST = (1 << 63) - 1
_ACCESS = {"": Access.NONE, "r": Access.READ, "rw": Access.READ_WRITE}


class Lease(Resource):
    """Frees its allocation once nothing refers to it: no buffer, and no graph."""

    allocation: Allocation | None
    stream: CoreStream
    used_through: Resource | None  # What commands touch, if it is not this.

    def __del__(self) -> None:
        if self.allocation is not None:
            defer(self)

    def __call__(self) -> None:
        allocation = self.allocation
        self.allocation = None
        if allocation is not None:
            allocation.drop(self.stream, self if self.used_through is None else self.used_through)


class Buffer:
    """Bytes of device memory, from `Pool.allocate`.

    Freeing or dropping it gives the memory back after its last use on every stream, and after the
    last graph that uses it has gone.
    """

    # Until a command needs the lease there is none, and the buffer frees the allocation itself.
    address: int
    size: int
    _allocation: Allocation | None  # None once freed, and for an empty buffer.
    _lease: Lease | None
    _stream: CoreStream
    _device: Any
    _freed: bool

    def __init__(self) -> None:
        raise ArgumentError("a Buffer comes from Pool.allocate")

    def __del__(self) -> None:
        if self._allocation is not None and self._lease is None:
            self._start_lease()

    def __repr__(self) -> str:
        state = "freed" if self._freed else f"at {self.address:#x}"
        return f"<Buffer of {self.size} bytes on device {self._device.ordinal}, {state}>"

    def __enter__(self) -> Buffer:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if not self._freed:
            self.free()

    @property
    def device(self) -> Device:
        return Device(self._device.ordinal)

    @property
    def resource(self) -> Resource:
        """What a command that uses the buffer must touch."""
        return self.require_resource()

    def require_resource(self) -> Resource:
        if self._freed:
            raise InvalidValueError(f"a buffer of {self.size} bytes was used after its free")
        lease = self._lease
        if lease is None:
            lease = self._start_lease()
        return lease if lease.used_through is None else lease.used_through

    def _start_lease(self) -> Lease:
        lease = Lease.__new__(Lease)
        lease.stream = self._stream
        if self._lease is None:  # Making the object may have let another thread in.
            lease.allocation = self._allocation
            if self._allocation is not None:
                lease.used_through = self._allocation.resource()
            self._lease = lease
        return self._lease

    def usable_on(self, device: Any) -> bool:
        """Whether kernels of one of the runtime's devices may use it."""
        if device is self._device or self._allocation is None:
            return True
        return self._allocation.access(device) != Access.NONE

    def free(self) -> None:
        """Give the memory back, without waiting."""
        if self._freed:
            raise InvalidValueError(f"a buffer of {self.size} bytes was freed twice")
        self._freed = True
        allocation = self._allocation
        self._allocation = None
        if self._lease is not None:
            self._lease = None
            drain()
        elif allocation is not None:
            drain()
            allocation.drop(self._stream, allocation.resource())


class PoolStats(NamedTuple):
    """Bytes that are handed out, bytes held including idle ones, and the peaks of both."""

    used: int
    reserved: int
    used_peak: int
    reserved_peak: int


class Pool:
    """Device memory that is allocated and freed in stream order, and never fragments.

    It keeps up to `release_threshold` bytes at synchronizations, by default all, and gives idle
    memory up when another pool needs it. `max_size` limits the bytes that are live.
    """

    _core: MemoryPool

    def __init__(
        self,
        device: Device | int | None = None,
        *,
        max_size: int | None = None,
        release_threshold: int | None = None,
        name: str = "pool",
    ) -> None:
        limit = 0 if max_size is None else _size("max_size", max_size)
        if max_size is not None and not limit:
            raise InvalidValueError("max_size must be positive, or None for no limit")
        threshold = _threshold(release_threshold)
        self._core = memory_of(resolve_device(device)).create_pool(str(name), threshold, limit)

    def __del__(self) -> None:
        core: Any = self._core
        if core is not None:
            defer(core.destroy)

    def __repr__(self) -> str:
        return f"<Pool {self._core.name!r} of device {self._core.device.ordinal}>"

    @property
    def device(self) -> Device:
        return Device(self._core.device.ordinal)

    def allocate(self, size: int, stream: Stream | None = None) -> Buffer:
        """Memory for the later work of a stream, by default the current one. It never waits."""
        core = resolve(stream)
        if stream is None and core.device is not self._core.device:
            core = self._core.device.null_stream
        return pool_buffer(self._core, size, core)

    def stats(self) -> PoolStats:
        drain()
        core = self._core
        return PoolStats(core.used, core.reserved, core.used_peak, core.reserved_peak)

    def reset_peaks(self) -> None:
        """Both peaks read 0 until the next allocation."""
        self._core.used_peak = 0
        self._core.reserved_peak = 0

    def trim(self, keep: int = 0) -> None:
        """Release idle memory whose work has finished, while more than `keep` is reserved."""
        drain()
        self._core.trim(_size("keep", keep))

    @property
    def release_threshold(self) -> int | None:
        """The reserved bytes that a synchronization leaves. None keeps all."""
        return None if self._core.threshold == KEEP_ALL else self._core.threshold

    @release_threshold.setter
    def release_threshold(self, size: int | None) -> None:
        self._core.threshold = _threshold(size)

    @property
    def follow_events(self) -> bool:
        """Whether a stream may reuse another's free once it has waited for it."""
        return self._core.follow_events

    @follow_events.setter
    def follow_events(self, allowed: bool) -> None:
        self._core.follow_events = bool(allowed)

    @property
    def opportunistic(self) -> bool:
        """Whether any stream may reuse a free that has executed."""
        return self._core.opportunistic

    @opportunistic.setter
    def opportunistic(self, allowed: bool) -> None:
        self._core.opportunistic = bool(allowed)

    @property
    def internal_dependencies(self) -> bool:
        """Whether a stream may be made to wait for another's free, in place of running out."""
        return self._core.internal_dependencies

    @internal_dependencies.setter
    def internal_dependencies(self, allowed: bool) -> None:
        self._core.internal_dependencies = bool(allowed)

    def access(self, device: Device | int) -> str:
        """What a device may do with the pool's buffers: `"rw"`, `"r"` or `""`."""
        granted = self._core.access_of.get(resolve_device(device), Access.NONE)
        return {access: mode for mode, access in _ACCESS.items()}[granted]

    def set_access(self, device: Device | int, mode: str = "rw") -> None:
        """Set another device's access to present and future buffers."""
        if mode not in _ACCESS:
            raise InvalidValueError(f"access is 'rw', 'r' or '', not {mode!r}")
        set_pool_access(self._core, [(resolve_device(device), _ACCESS[mode])])


def array_buffer(size: int, stream: CoreStream) -> Buffer:
    """A buffer from the pool that the device keeps for arrays."""
    return pool_buffer(memory_of(stream.device).array_pool, size, stream)


def pool_buffer(pool: MemoryPool, size: int, stream: CoreStream) -> Buffer:
    buffer = Buffer.__new__(Buffer)
    buffer._stream = stream
    buffer._device = pool.device
    buffer.size = _size("size", size)
    if buffer.size:
        allocation = pool.allocate(buffer.size, stream)
        buffer._allocation = allocation
        buffer.address = allocation.address
    return buffer


def buffer_over(allocation: Allocation, stream: CoreStream) -> Buffer:
    """A buffer of memory that no pool lent. Its end calls the allocation's `drop`."""
    buffer = Buffer.__new__(Buffer)
    buffer._stream, buffer._device = stream, allocation.device
    buffer._allocation, buffer.address, buffer.size = (
        allocation,
        allocation.address,
        allocation.size,
    )
    return buffer


def _size(name: str, value: Any) -> int:
    """A byte count. One that is too large for any memory becomes the largest there is."""
    try:
        exact = value if type(value) is int else index(value)
        size: int = exact  # Compiled, this is a machine word.
    except TypeError:
        raise ArgumentError(f"{name} is a number of bytes, not {value!r}") from None
    except OverflowError:
        size = -1 if exact < 0 else _LARGEST
    if size < 0:
        raise InvalidValueError(f"{name} cannot be negative, but is {value}")
    return size


def _threshold(size: int | None) -> int:
    return KEEP_ALL if size is None else _size("release_threshold", size)
