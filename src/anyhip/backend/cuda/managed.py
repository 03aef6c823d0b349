"""The driver's managed memory."""

from __future__ import annotations

from cuda.bindings import driver as cu

from anyhip.backend.cuda.gpu import Gpu
from anyhip.backend.managed import Advice


class CudaMigration:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu

    def allocate(self, size: int) -> int:
        everywhere = int(cu.CUmemAttach_flags.CU_MEM_ATTACH_GLOBAL)
        return int(self._gpu.call(cu.cuMemAllocManaged, size, everywhere))

    def free(self, address: int) -> None:
        self._gpu.dispose(cu.cuMemFree, address)

    def advise(self, address: int, size: int, advice: Advice, wanted: bool, place: int) -> None:
        self._gpu.context().advise(address, size, advice + (not wanted), place)
