"""How many blocks of a kernel run at once, with the shared memory that it may use."""

from __future__ import annotations

from anyhip.capi.bridge import raw
from anyhip.capi.convert.cuda_kernels import kernel_of, settings
from anyhip.capi.handlers import occupancy as hip
from anyhip.runtime.current import enter
from anyhip.runtime.kernel import Kernel


def _blocks(kernel: Kernel, threads: int, shared: int, flags: int = 0) -> int:
    blocks = hip.hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        kernel, threads, shared, flags
    )
    return blocks if shared <= settings(kernel, enter().device).max_shared else 0


def cudaOccupancyMaxActiveBlocksPerMultiprocessor(
    function: int, threads: int, shared: int, flags: int = 0
) -> int:
    return _blocks(kernel_of(function), threads, shared, flags)


cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags = (
    cudaOccupancyMaxActiveBlocksPerMultiprocessor
)


def cudaOccupancyAvailableDynamicSMemPerBlock(function: int, blocks: int, threads: int) -> int:
    kernel = kernel_of(function)
    return hip.most_shared(blocks, lambda size: _blocks(kernel, threads, size))


def cuOccupancyMaxPotentialBlockSize(
    kernel: Kernel, shared_for: int, shared: int, limit: int, flags: int = 0
) -> tuple[int, int]:
    def blocks(size: int) -> int:
        return _blocks(kernel, size, raw.call(shared_for, size) if shared_for else shared, flags)

    return hip.best_shape(kernel, limit, blocks)


cuOccupancyMaxPotentialBlockSizeWithFlags = cuOccupancyMaxPotentialBlockSize
