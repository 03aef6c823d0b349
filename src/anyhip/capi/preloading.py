"""Does at a program's first allocation what its first launch would have to do.

On a GPU that is to compile and load whole modules. Later it would land inside the program's own
timings, and wait for any kernel that runs.
"""

from __future__ import annotations

from contextlib import suppress

from anyhip.base.errors import Error
from anyhip.capi import binaries
from anyhip.capi.bridge import calls
from anyhip.capi.signatures import SIGNATURES
from anyhip.runtime.device import Device

# Bytes of bundles. A larger program, such as a test suite, often uses only a few of its modules.
_MOST = 1 << 20
# The calls that programs time, without their prefixes. A first use imports the handler.
_TIMED = {"LaunchKernel", "DeviceSynchronize", "StreamSynchronize", "EventRecord"}
_TIMED |= {"Memcpy", "MemcpyAsync", "MemcpyToSymbol", "Memset", "MemsetAsync"}

_seen: set[Device] = set()


def prepare(device: Device) -> None:
    if device in _seen:
        return
    _seen.add(device)
    if not device.properties.loads_slowly or any(each.count for each in device.streams()):
        return
    with suppress(Error):  # A launch will say why.
        for function in binaries.kernels_if_within(_MOST):
            binaries.kernel(function).function(device)
    for number, (name, *_) in enumerate(SIGNATURES):
        if name.removeprefix("hip").removeprefix("cuda") in _TIMED:
            calls.slot(number)
