"""The kinds of back end, by the names that `ANYHIP_DEVICES` uses. Each is imported on first use."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from anyhip.backend.cuda import probe
from anyhip.backend.seam import Backend


class Kind(NamedTuple):
    """How to find and open the devices of one back end."""

    noun: str  # Its hardware, in the plural, for messages.
    # How many there are; it raises `DeviceError` if they cannot be used. None for a kind that makes
    # any number of devices from the same hardware, and so takes no ordinal.
    number: Callable[[], int] | None
    # Takes the ordinal, or else the device's place in the list, and the memory limit.
    open: Callable[[int, int | None], Backend]


def _open_cpu(place: int, memory: int | None) -> Backend:
    from anyhip.backend.cpu.device import CpuBackend

    return CpuBackend(place, memory)


def _open_cuda(ordinal: int, memory: int | None) -> Backend:
    from anyhip.backend.cuda.device import CudaBackend

    return CudaBackend(ordinal, memory)


KINDS = {
    "cuda": Kind("NVIDIA GPUs", probe.gpu_count, _open_cuda),
    "cpu": Kind("CPUs", None, _open_cpu),
}
FALLBACK = "cpu"  # Used where no other kind has a device.
