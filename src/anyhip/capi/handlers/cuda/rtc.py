"""What NVRTC has beyond hiprtc."""

from __future__ import annotations

from anyhip.capi.bridge import raw
from anyhip.capi.cuda_abi import CUDA_VERSION

_ARCHITECTURES = 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121


def nvrtcVersion() -> tuple[int, int]:
    return CUDA_VERSION // 1000, CUDA_VERSION % 1000 // 10


def nvrtcGetNumSupportedArchs() -> int:
    return len(_ARCHITECTURES)


def nvrtcGetSupportedArchs(address: int) -> None:
    raw.write_numbers(address, _ARCHITECTURES, "i")
