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
    # Takes the ordinal, and the unit in which memory is mapped. It raises `NotSupportedError` for a
    # device that lacks something which anyhip needs.
    require_usable: Callable[[int, int], None] = lambda ordinal, granularity: None


def _open_cpu(place: int, memory: int | None) -> Backend:
    from anyhip.backend.cpu.device import CpuBackend

    return CpuBackend(place, memory)


def _open_cuda(ordinal: int, memory: int | None) -> Backend:
    from anyhip.backend.cuda.device import CudaBackend

    return CudaBackend(ordinal, memory)


def _require_usable_gpu(ordinal: int, granularity: int) -> None:
    from anyhip.backend.cuda.device import require_usable

    require_usable(ordinal, granularity)


KINDS = {
    "cuda": Kind("NVIDIA GPUs", probe.gpu_count, _open_cuda, _require_usable_gpu),
    "cpu": Kind("CPUs", None, _open_cpu),
}
FALLBACK = "cpu"  # Used where no other kind has a device.
