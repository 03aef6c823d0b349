"""Under the checker each array is an allocation of its own, since CuPy's pool hides mistakes."""

from __future__ import annotations

from functools import partial
from typing import Any

import cupy

from anyhip.base.errors import OutOfMemoryError
from anyhip.capi.bridge import handles
from anyhip.capi.handlers.pools import hipMallocAsync
from anyhip.memory.device import free_async
from anyhip.runtime import finalizers
from anyhip.runtime.current import enter
from anyhip.runtime.stream import Stream


class _Block:
    """Like CuPy's pool, it gives the memory back to the stream that it was allocated for."""

    def __init__(self, address: int, stream: Stream) -> None:
        self._free = partial(finalizers.defer, partial(_free, address, stream))

    def __del__(self) -> None:
        self._free()


def _free(address: int, stream: Stream) -> None:
    if stream.destroyed:
        stream.wait_until(stream.count)
        stream = stream.device.null_stream
    free_async(address, stream)


def allocate(size: int) -> Any:
    if not size:
        return cupy.cuda.MemoryPointer(cupy.cuda.Memory(0), 0)
    enter()
    stream = handles.streams.get(cupy.cuda.get_current_stream().ptr)
    try:
        address = hipMallocAsync(size, stream)
    except OutOfMemoryError:
        raise cupy.cuda.memory.OutOfMemoryError(size, 0) from None
    owner = _Block(address, stream)
    memory = cupy.cuda.UnownedMemory(address, size, owner, stream.device.ordinal)
    return cupy.cuda.MemoryPointer(memory, 0)
