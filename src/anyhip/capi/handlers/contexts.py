"""Contexts. One only stands for a device: all that a device owns is shared by its contexts."""

from __future__ import annotations

from functools import cache

from anyhip.base.errors import InvalidValueError, Status
from anyhip.capi.bridge import cuda_state, handles
from anyhip.capi.handlers import devices
from anyhip.runtime.current import enter
from anyhip.runtime.device import Device

_API_VERSION = 4


class Context:
    def __init__(self, device: Device) -> None:
        self.device = device


@cache
def primary(device: Device) -> Context:
    return Context(device)


def _stack() -> list[Context]:
    return cuda_state.contexts.stack


def on(device: Device) -> Context:
    """The calling thread's context on the device."""
    stack = _stack()
    return stack[-1] if stack and stack[-1].device is device else primary(device)


def hipCtxCreate(flags: int, device: Device) -> Context:
    devices.preferences[device].flags = devices.checked_flags(flags)
    context = Context(device)
    hipCtxPushCurrent(context)
    return context


def hipCtxDestroy(context: Context) -> None:
    if _stack()[-1:] == [context]:
        hipCtxPopCurrent()
    if context is not primary(context.device):
        handles.contexts.remove(context)


def hipCtxPushCurrent(context: Context) -> None:
    _stack().append(context)
    devices.hipSetDevice(context.device)


def hipCtxPopCurrent() -> Context:
    stack = _stack()
    if not stack:
        raise InvalidValueError("no context was pushed", Status.hipErrorInvalidContext)
    popped = stack.pop()
    if stack:
        devices.hipSetDevice(stack[-1].device)
    return popped


def hipCtxSetCurrent(context: Context | None) -> None:
    if _stack():
        hipCtxPopCurrent()
    if context is not None:
        hipCtxPushCurrent(context)


def hipCtxGetCurrent() -> Context:
    return on(enter().device)


def hipCtxGetApiVersion(context: Context | None) -> int:
    return _API_VERSION


def hipCtxEnablePeerAccess(peer: Context, flags: int) -> None:
    from anyhip.capi.handlers.peers import hipDeviceEnablePeerAccess

    hipDeviceEnablePeerAccess(peer.device, flags)


def hipCtxDisablePeerAccess(peer: Context) -> None:
    from anyhip.capi.handlers.peers import hipDeviceDisablePeerAccess

    hipDeviceDisablePeerAccess(peer.device)


hipCtxGetDevice = devices.hipGetDevice
hipCtxGetFlags = devices.hipGetDeviceFlags
hipCtxSynchronize = devices.hipDeviceSynchronize
hipCtxGetCacheConfig = devices.hipDeviceGetCacheConfig
hipCtxSetCacheConfig = devices.hipDeviceSetCacheConfig
hipCtxGetSharedMemConfig = devices.hipDeviceGetSharedMemConfig
hipCtxSetSharedMemConfig = devices.hipDeviceSetSharedMemConfig
hipDevicePrimaryCtxRetain = primary
hipDevicePrimaryCtxReset = devices.reset


def hipDevicePrimaryCtxRelease(device: Device) -> None:
    """The primary context lasts as long as the process."""


def hipDevicePrimaryCtxGetState(device: Device) -> tuple[int, bool]:
    return devices.preferences[device].flags, True


def hipDevicePrimaryCtxSetFlags(device: Device, flags: int) -> None:
    devices.preferences[device].flags = devices.checked_flags(flags)
