# cython: binding=False, embedsignature=True
"""Pools, as Python programs see them."""

from __future__ import annotations

from typing import Any, NamedTuple

from anyhip.api.buffers import Buffer, buffer_over, byte_count, empty_buffer
from anyhip.api.devices import Device, resolve_device
from anyhip.api.streams import Stream, resolve
from anyhip.backend.seam import Access
from anyhip.base.errors import InvalidValueError
from anyhip.memory.device import memory_of, set_pool_access
from anyhip.memory.pool.pool import KEEP_ALL, MemoryPool
from anyhip.runtime.finalizers import defer, drain
from anyhip.runtime.stream import Stream as CoreStream
from anyhip.space.allocation import Allocation

_ACCESS = {"": Access.NONE, "r": Access.READ, "rw": Access.READ_WRITE}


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
        limit = 0 if max_size is None else byte_count("max_size", max_size)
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
        return pool_buffer(self._core, size, _on(self._core, core) if stream is None else core)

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
        self._core.trim(byte_count("keep", keep))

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


def _on(pool: MemoryPool, current: CoreStream) -> CoreStream:
    """The current stream, or the pool's device's default stream if another device is current."""
    return current if current.device is pool.device else pool.device.null_stream


def array_buffer(size: int, stream: CoreStream) -> Buffer:
    """A buffer from the pool that the device keeps for arrays."""
    return pool_buffer(memory_of(stream.device).array_pool, size, stream)


def pool_buffer(pool: MemoryPool, size: int, stream: CoreStream) -> Buffer:
    length = byte_count("size", size)
    if not length:
        return empty_buffer(pool.device, stream)
    allocation: Allocation | None = pool.allocate_again(length, stream)
    if allocation is None:
        allocation = pool.allocate(length, stream)
    return buffer_over(allocation, stream)


def _threshold(size: int | None) -> int:
    return KEEP_ALL if size is None else byte_count("release_threshold", size)
