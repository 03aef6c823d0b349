"""How many blocks of a kernel run at once."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable

from anyhip.base.errors import InvalidValueError
from anyhip.capi import abi, binaries
from anyhip.capi.convert.attributes import properties
from anyhip.runtime.current import enter
from anyhip.runtime.kernel import Kernel


def hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    kernel: Kernel, threads: int, shared: int, flags: int = 0
) -> int:
    if flags not in (abi.hipOccupancyDefault, abi.hipOccupancyDisableCachingOverride):
        raise InvalidValueError(f"{flags:#x} is not an occupancy flag")
    if threads <= 0:
        raise InvalidValueError(f"a block cannot have {threads} threads")
    device = enter().device
    function, limits = kernel.function(device), device.properties
    fits = threads <= min(function.max_threads, limits.max_threads_per_block)
    if not fits or function.static_shared + shared > limits.shared_per_block:
        return 0
    return function.resident_blocks(threads, shared)


def hipModuleOccupancyMaxPotentialBlockSizeWithFlags(
    kernel: Kernel, shared: int, limit: int, flags: int = 0
) -> tuple[int, int]:
    return best_shape(kernel, limit, lambda size: _blocks(kernel, size, shared, flags))


def best_shape(kernel: Kernel, limit: int, blocks_of: Callable[[int], int]) -> tuple[int, int]:
    """The grid and block that keep most threads resident. Larger blocks win a tie."""
    device = enter().device
    limits = device.properties
    largest = min(kernel.function(device).max_threads, limits.max_threads_per_block)
    largest = min(largest, limit) if limit > 0 else largest
    warp = properties(device).warpSize
    sizes = [largest, *reversed(range(warp, largest, warp))]
    blocks = {size: blocks_of(size) for size in sizes}
    best = max(sizes, key=lambda size: size * blocks[size])
    return blocks[best] * limits.multiprocessors, best if blocks[best] else 0


def hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    function: int, threads: int, shared: int, flags: int = 0
) -> int:
    return _blocks(binaries.kernel(function), threads, shared, flags)


def hipOccupancyMaxPotentialBlockSize(function: int, shared: int, limit: int) -> tuple[int, int]:
    return hipModuleOccupancyMaxPotentialBlockSize(binaries.kernel(function), shared, limit)


def hipOccupancyAvailableDynamicSMemPerBlock(function: int, blocks: int, threads: int) -> int:
    kernel = binaries.kernel(function)
    return most_shared(blocks, lambda size: _blocks(kernel, threads, size))


def most_shared(wanted: int, blocks_with: Callable[[int], int]) -> int:
    """The most dynamic shared memory with which so many blocks still run at once."""
    if not 0 < wanted <= blocks_with(0):
        raise InvalidValueError(f"{wanted} blocks of this size cannot run at once")
    sizes = range(enter().device.properties.shared_per_block + 1)
    return bisect_left(sizes, True, key=lambda size: blocks_with(size) < wanted) - 1


_blocks = hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
hipModuleOccupancyMaxActiveBlocksPerMultiprocessor = _blocks
hipModuleOccupancyMaxPotentialBlockSize = hipModuleOccupancyMaxPotentialBlockSizeWithFlags
hipOccupancyMaxActiveBlocksPerMultiprocessor = hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
