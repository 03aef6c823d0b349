"""Launches from kernels.

A kernel only writes its launches into a variable of its module; <anyhip/device_runtime.h> has the
layout. Once it has ended they run in turn, each with all of its own, and tail launches last. CUDA
allows that order, since a kernel cannot wait for what it launches.
"""

from __future__ import annotations

import ctypes
from _thread import LockType, allocate_lock
from functools import partial
from struct import Struct
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from anyhip.base.commands import Copy, Fill, Launch, make_launch, make_shape
from anyhip.base.errors import Error, InvalidValueError, Status
from anyhip.compiler.signature import LAUNCH_LIST, kernel_number
from anyhip.runtime.driving import Driver, finish

if TYPE_CHECKING:
    from anyhip.runtime.device import Device
    from anyhip.runtime.module import Module
    from anyhip.runtime.stream import Stream

_HEAD = Struct("Q56x")  # The bytes of records that were asked for.
_RECORD = Struct(
    "Q3I3IIII20x"
)  # Kernel, grid, block, shared bytes, is_tail, length. Then arguments.
_FIRST_READ = 4096


class LaunchList:
    """A module's list on one device. One kernel at a time may write to it."""

    def __init__(self, module: Module, device: Device) -> None:
        self.lock: LockType = allocate_lock()
        self.address, self.size = module.code(device).variable(LAUNCH_LIST)
        symbols = getattr(module.image, "kernels", ())
        self.symbols = {kernel_number(symbol): symbol for symbol in symbols}


_lists: WeakKeyDictionary[Module, dict[Device, LaunchList]] = WeakKeyDictionary()


def driver_of(launch: Launch, device: Device) -> Driver:
    """The owner for a launch of a kernel that may launch others."""
    module = launch.kernel.module
    of_module = _lists.setdefault(module, {})
    if device not in of_module:
        of_module.setdefault(device, LaunchList(module, device))
    return Driver(device, partial(_run, of_module[device], _bare(launch)))


def _bare(launch: Launch) -> Launch:
    """The launch of the kernel alone."""
    parts = launch.kernel, launch.function, launch.shape, launch.arguments, launch.resources
    return make_launch(*parts)


def _run(launches: LaunchList, first: Launch, stream: Stream) -> None:
    pending = [first]
    while pending:
        launch = pending.pop()
        if not launch.kernel.signature.launches_kernels:
            stream.submit(launch)
            continue
        with launches.lock:
            stream.submit(Fill(launches.address, 0, 4, 8))
            stream.submit(launch)
            records = _read_records(launches, launch, stream)
        pending += reversed(_children(launches, launch, records, stream.device))


def _read_records(launches: LaunchList, parent: Launch, stream: Stream) -> bytes:
    data = _read(launches.address, _FIRST_READ, stream)
    end = _HEAD.size + _HEAD.unpack_from(data)[0]
    if end > launches.size:
        raise Error(
            f"one launch of {parent.kernel.name} made launches of {end} bytes, and "
            f"{launches.size} fit; none of them has run",
            Status.hipErrorLaunchOutOfResources,
        )
    return (data if end <= len(data) else _read(launches.address, end, stream))[_HEAD.size : end]


def _read(address: int, size: int, stream: Stream) -> bytes:
    buffer = ctypes.create_string_buffer(size)
    stream.submit(Copy(ctypes.addressof(buffer), address, size, owner=buffer))
    finish(stream)
    return buffer.raw


def _children(launches: LaunchList, parent: Launch, records: bytes, device: Device) -> list[Launch]:
    """The recorded launches, in the order in which they are to run."""
    plain: list[Launch] = []
    tails: list[Launch] = []
    start = 0
    while start < len(records):
        number, x, y, z, width, height, depth, shared, is_tail, length = _RECORD.unpack_from(
            records, start
        )
        arguments = records[start + _RECORD.size : start + length]
        start += max(length, _RECORD.size)
        if not number:  # The kernel was told that this launch was wrong, or never made it.
            continue
        if number not in launches.symbols:
            raise InvalidValueError(
                f"{parent.kernel.name} launched a kernel that is not in its module",
                Status.hipErrorInvalidDeviceFunction,
            )
        kernel = parent.kernel.module.kernel(launches.symbols[number])
        shape = make_shape(x, y, z, width, height, depth, shared, False)
        packed = arguments[: kernel.signature.size].ljust(kernel.signature.size, b"\0")
        (tails if is_tail else plain).append(_bare(kernel.launch(device, shape, packed, None)))
    return plain + tails
