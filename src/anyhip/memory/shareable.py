"""An allocation handle as one file descriptor (VM-10).

A back end needs an offset and a size beside its own descriptor. So what the program gets is a
socket, on which one message waits with all three. Importers only peek at it, so any number can.
"""

from __future__ import annotations

import os
import socket
import struct
from array import array

from anyhip.backend.seam import Physical
from anyhip.base.errors import DeviceError, InvalidValueError
from anyhip.memory.virtual import AllocationHandle
from anyhip.runtime import process
from anyhip.runtime.device import Device

_MAGIC = b"anyhip memory 1\0"  # It ends with the format's version.
_HEADER = struct.Struct("16s16s")  # The magic, and the device's UUID.
_PIECE = struct.Struct("QQ")  # An offset and a size.
_MOST_PIECES = 2


def export(handle: AllocationHandle) -> int:
    """A new descriptor, which the caller owns. It keeps the memory alive."""
    pieces = handle.export()
    descriptors = [descriptor for descriptor, _, _ in pieces]
    message = _HEADER.pack(_MAGIC, handle.device.properties.uuid)
    message += b"".join(_PIECE.pack(offset, size) for _, offset, size in pieces)
    try:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
        with ours, theirs:
            socket.send_fds(ours, [message], descriptors)
            return theirs.detach()
    finally:
        _close(descriptors)


def adopt(descriptor: int) -> AllocationHandle:
    """A new handle for the memory that `export` described. The caller keeps the descriptor."""
    message, descriptors = _peek(descriptor)
    pieces: list[Physical] = []
    try:
        whole = len(message) == _HEADER.size + len(descriptors) * _PIECE.size
        if not (descriptors and whole and message.startswith(_MAGIC)):
            raise InvalidValueError(f"descriptor {descriptor} is not exported anyhip memory")
        device = _device(_HEADER.unpack_from(message)[1])
        extents = _PIECE.iter_unpack(message[_HEADER.size :])
        for each, (offset, size) in zip(descriptors, extents, strict=True):
            pieces.append(device.backend.adopt(each, offset, size))
        return AllocationHandle(device, pieces, imported=True)
    except BaseException:
        for piece in pieces:
            device.backend.release(piece)
        raise
    finally:
        _close(descriptors)


def _peek(descriptor: int) -> tuple[bytes, list[int]]:
    descriptors = array("i")
    flags = socket.MSG_PEEK | socket.MSG_DONTWAIT | socket.MSG_CMSG_CLOEXEC
    try:
        channel = socket.socket(fileno=descriptor)
        try:
            message, controls, _, _ = channel.recvmsg(
                _HEADER.size + _MOST_PIECES * _PIECE.size,
                socket.CMSG_SPACE(_MOST_PIECES * descriptors.itemsize),
                flags,
            )
        finally:
            channel.detach()
    except (OSError, ValueError):
        return b"", []
    for level, kind, data in controls:
        if (level, kind) == (socket.SOL_SOCKET, socket.SCM_RIGHTS):
            descriptors.frombytes(data)
    return message, descriptors.tolist()


def _device(uuid: bytes) -> Device:
    for device in process.devices():
        if device.properties.uuid == uuid:
            return device
    raise DeviceError("the memory belongs to a device that this process cannot see")


def _close(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
