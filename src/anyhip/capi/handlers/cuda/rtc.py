"""What NVRTC has beyond hiprtc."""

from __future__ import annotations

from anyhip.capi.bridge import raw
from anyhip.capi.cuda_abi import CUDA_VERSION
from anyhip.capi.handlers.rtc import Program
from anyhip.compiler.bundle import as_text

_ARCHITECTURES = 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121


def nvrtcVersion() -> tuple[int, int]:
    return CUDA_VERSION // 1000, CUDA_VERSION % 1000 // 10


def nvrtcGetPTXSize(program: Program) -> int:
    return len(as_text(program.compiled())) + 1


def nvrtcGetPTX(program: Program, address: int) -> None:
    raw.write(address, as_text(program.compiled()) + b"\0")


def nvrtcGetNumSupportedArchs() -> int:
    return len(_ARCHITECTURES)


def nvrtcGetSupportedArchs(address: int) -> None:
    raw.write_numbers(address, _ARCHITECTURES, "i")
