"""Cooperative launches on several devices, which in CUDA are all alike."""

from __future__ import annotations

from anyhip.base.errors import InvalidValueError
from anyhip.capi.bridge.structs import Struct
from anyhip.capi.convert.cuda_kernels import require_limits
from anyhip.capi.handlers import multi_device


def cudaLaunchCooperativeKernelMultiDevice(first: Struct, count: int, flags: int) -> None:
    _launch_alike(multi_device.runtime_parts(first.pointer, count, flags, cooperative=True), flags)


def cuLaunchCooperativeKernelMultiDevice(first: Struct, count: int, flags: int) -> None:
    _launch_alike(multi_device.driver_parts(first.pointer, count, flags), flags)


def _launch_alike(parts: list[multi_device.Part], flags: int) -> None:
    for stream, launch in parts:
        require_limits(launch.kernel, stream.device, launch.shape.block, launch.shape.shared)
    if len({(e.kernel.symbol, e.shape.grid, e.shape.block, e.shape.shared) for _, e in parts}) > 1:
        raise InvalidValueError("the launches of a group must have one kernel and one shape")
    multi_device.launch_together(parts, flags)
