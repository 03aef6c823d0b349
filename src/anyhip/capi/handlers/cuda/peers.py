"""Peer access."""

from __future__ import annotations

from anyhip.base.errors import DeviceError, Status
from anyhip.capi.handlers.peers import hipDeviceEnablePeerAccess, hipDeviceGetP2PAttribute
from anyhip.runtime.current import enter
from anyhip.runtime.device import Device


def cudaDeviceEnablePeerAccess(peer: Device, flags: int) -> None:
    if peer is enter().device:
        raise DeviceError("a device is not its own peer", Status.hipErrorPeerAccessUnsupported)
    hipDeviceEnablePeerAccess(peer, flags)


def cudaDeviceGetP2PAttribute(attribute: int, device: Device, peer: Device) -> int:
    """CUDA numbers the attributes from 1."""
    return hipDeviceGetP2PAttribute(attribute - 1, device, peer)
