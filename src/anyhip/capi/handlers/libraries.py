"""The attributes of a library's kernels. CUDA's handlers answer the family's other calls."""

from __future__ import annotations

from anyhip.capi import binaries
from anyhip.capi.handlers import modules
from anyhip.runtime.device import Device

hipKernelGetAttribute = modules.kernel_attribute


def hipKernelSetAttribute(attribute: int, value: int, kernel: int, device: Device) -> None:
    modules.check_setting(attribute, value, binaries.kernel(kernel), device)
