"""A pool as CuPy's allocator."""

from __future__ import annotations

from typing import Any

from anyhip.api.buffers import Buffer
from anyhip.api.interop.libraries import CuPy, Library, library
from anyhip.api.pools import Pool, pool_buffer
from anyhip.base.commands import Command
from anyhip.base.errors import ArgumentError, InvalidValueError
from anyhip.runtime.finalizers import defer, drain

# Array programs never repeat their sizes, so a tighter pool would never stop moving chunks.
_SLACK = 1 / 2


class CuPyAllocation:
    """Owns the memory of one CuPy allocation, and frees it after CuPy's work so far."""

    buffer: Buffer
    cupy: Library

    def __del__(self) -> None:
        defer(self)

    def __call__(self) -> None:
        # CuPy does not say which streams used it, so all that it was seen to use count.
        if not self.cupy.is_only(self.buffer._stream):
            resource = self.buffer.resource
            for stream in self.cupy.streams():
                resource.touch(stream, stream.tick_quietly())
        self.buffer.free()


def _allocation(buffer: Buffer, cupy: Library) -> CuPyAllocation:
    allocation = CuPyAllocation.__new__(CuPyAllocation)
    allocation.buffer, allocation.cupy = buffer, cupy
    return allocation


class CuPyAllocator:
    """Serves CuPy from a pool: `cupy.cuda.set_allocator(anyhip.CuPyAllocator())`.

    Without a pool it makes one on the current device. Memory is ordered on CuPy's current stream.
    """

    def __init__(self, pool: Pool | None = None) -> None:
        from cupy import cuda

        self.pool = Pool(name="CuPy") if pool is None else pool
        if pool is None:
            self.pool._core.slack = _SLACK
        if not isinstance(self.pool, Pool):
            raise ArgumentError(f"expected a Pool or None, not {pool!r}")
        device = self.pool.device._core
        if device.properties.cuda_ordinal < 0:
            raise InvalidValueError(f"CuPy cannot use the memory of {device!r}")
        self._cupy = library(CuPy, device)
        self._gpu = device.properties.cuda_ordinal
        self._current_gpu = cuda.device.get_device_id
        self._memory, self._pointer = cuda.UnownedMemory, cuda.MemoryPointer

    def __call__(self, size: int) -> Any:
        if self._current_gpu() != self._gpu:
            raise InvalidValueError(
                f"the pool is on GPU {self._gpu}, but CuPy allocates on GPU {self._current_gpu()}"
            )
        drain()
        stream = self._cupy.stream()
        buffer = pool_buffer(self.pool._core, size, stream)
        if stream.captured_by_driver():  # CuPy's graph uses the memory at each of its launches.
            stream.submit(Command([buffer.resource]))
        allocation = _allocation(buffer, self._cupy)
        return self._pointer(self._memory(buffer.address, size, allocation, self._gpu), 0)
