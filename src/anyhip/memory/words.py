"""Small pieces of pinned memory that the runtime shares with kernels."""

from __future__ import annotations

from functools import partial

from anyhip.memory import host_blocks
from anyhip.runtime import finalizers
from anyhip.runtime.device import Device
from anyhip.space import addresses
from anyhip.space.allocation import Allocation


class SharedWords:
    """Zeros at first. Once dropped they are freed, when their device is next idle."""

    def __init__(self, size: int, device: Device) -> None:
        self._memory = host_blocks.allocate(size, device)
        self.address = self._memory.address

    def __del__(self) -> None:
        if memory := getattr(self, "_memory", None):
            finalizers.defer(partial(memory.device.when_idle, partial(_free, memory)))

    def exist(self) -> bool:
        """False after a reset of the device."""
        return addresses.find(self.address) is self._memory


def _free(memory: Allocation) -> None:
    if addresses.find(memory.address) is memory:
        memory.free(None)
