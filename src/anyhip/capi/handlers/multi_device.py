"""Launches on several devices at once."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from anyhip.base.commands import Launch, Shape, WriteValue, make_shape
from anyhip.base.errors import InvalidValueError, Status
from anyhip.capi import abi, binaries
from anyhip.capi.bridge import handles
from anyhip.capi.bridge.launch_arguments import pack
from anyhip.compiler.bundle import Bundle
from anyhip.memory.words import SharedWords
from anyhip.runtime import process
from anyhip.runtime.device import Device
from anyhip.runtime.event import Event
from anyhip.runtime.stream import Stream

_NO_WAIT_BEFORE = abi.hipCooperativeLaunchMultiDeviceNoPreSync
_NO_WAIT_AFTER = abi.hipCooperativeLaunchMultiDeviceNoPostSync
_STATE = "__anyhip_multi_grid"  # <anyhip/multi_grid.h> has its layout.
_ARRIVAL_BYTES = 64

# The end of each device's latest launch that uses the state, which holds one at a time.
_latest: dict[Device, Event] = {}


class Part(NamedTuple):
    stream: Stream
    launch: Launch


def hipExtLaunchMultiKernelMultiDevice(address: int, count: int, flags: int) -> None:
    parts = runtime_parts(address, count, flags, cooperative=False)
    _require_own_devices(parts, Status.hipErrorInvalidDevice)
    _launch(parts, flags)


def hipLaunchCooperativeKernelMultiDevice(
    first: abi.hipLaunchParams, count: int, flags: int
) -> None:
    launch_together(runtime_parts(first.pointer, count, flags, cooperative=True), flags)


def hipModuleLaunchCooperativeKernelMultiDevice(
    first: abi.hipFunctionLaunchParams, count: int, flags: int
) -> None:
    launch_together(driver_parts(first.pointer, count, flags), flags)


def driver_parts(address: int, count: int, flags: int) -> list[Part]:
    _require_count(count, flags)
    parts = []
    for each in abi.hipFunctionLaunchParams.each_at(address, count):
        grid = each.gridDimX, each.gridDimY, each.gridDimZ
        block = each.blockDimX, each.blockDimY, each.blockDimZ
        shape = make_shape(*grid, *block, each.sharedMemBytes, True)
        parts.append(_part(each.function, shape, each.kernelParams, each.hStream))
    return parts


def _require_count(count: int, flags: int) -> None:
    if not 0 < count <= len(process.devices()) or flags & ~(_NO_WAIT_BEFORE | _NO_WAIT_AFTER):
        raise InvalidValueError(f"cannot launch on {count} devices with flags {flags:#x}")


def runtime_parts(address: int, count: int, flags: int, cooperative: bool) -> list[Part]:
    _require_count(count, flags)
    parts = []
    for each in abi.hipLaunchParams.each_at(address, count):
        shape = make_shape(*each.gridDim, *each.blockDim, each.sharedMem, cooperative)
        parts.append(_part(each.func, shape, each.args, each.stream))
    return parts


def _part(function: int, shape: Shape, pointers: int, handle: int) -> Part:
    if not handle:
        raise InvalidValueError("each launch needs a stream", Status.hipErrorInvalidHandle)
    stream, kernel = handles.streams.get(handle), binaries.kernel(function)
    return Part(stream, kernel.launch(stream.device, shape, pack(kernel, pointers, 0), None))


def _require_own_devices(parts: list[Part], status: Status) -> None:
    if len({part.stream.device for part in parts}) < len(parts):
        raise InvalidValueError("two launches share a device", status)


def launch_together(parts: list[Part], flags: int) -> None:
    """The grids form one `multi_grid_group`."""
    _require_own_devices(parts, Status.hipErrorInvalidValue)
    launches = [part.launch for part in parts]
    for stream, _ in parts:
        if stream.capture is not None:
            stream.capture.refuse("a cooperative launch on several devices")
    images = [launch.kernel.module.image for launch in launches]
    if not all(isinstance(image, Bundle) and _STATE in image.variables for image in images):
        _launch(parts, flags)
        return
    threads = [prod(each.shape.grid) * prod(each.shape.block) for each in launches]
    arrivals = SharedWords(_ARRIVAL_BYTES * len(parts), parts[0].stream.device)
    states = [binaries.locate(launch.kernel.module, _STATE, on.device)[0] for on, launch in parts]
    for rank, ((stream, launch), state) in enumerate(zip(parts, states, strict=True)):
        if stream.device in _latest:
            _latest[stream.device].order(stream)
        launch.owner = launch.owner or arrivals
        stream.submit(WriteValue(state, arrivals.address, 8))
        stream.submit(WriteValue(state + 8, rank | len(parts) << 32, 8))
        others = sum(threads) - threads[rank]
        stream.submit(WriteValue(state + 16, sum(threads[:rank]) | others << 32, 8))
    _launch(parts, flags)
    for (stream, _), state in zip(parts, states, strict=True):
        stream.submit(WriteValue(state + 8, 0, 8))
        stream.submit(WriteValue(state + 16, 0, 8))
        _latest.setdefault(stream.device, Event(stream.device, False)).record(stream)


def _launch(parts: list[Part], flags: int) -> None:
    streams = [part.stream for part in parts]
    if not flags & _NO_WAIT_BEFORE:
        _meet(streams)
    for stream, launch in parts:
        stream.submit(launch)
    if not flags & _NO_WAIT_AFTER:
        _meet(streams)


def _meet(streams: list[Stream]) -> None:
    """Make each stream wait for the work of all."""
    events = [Event(stream.device, False) for stream in streams]
    for event, stream in zip(events, streams, strict=True):
        event.record(stream)
    for event in events:
        for stream in streams:
            event.order(stream)
