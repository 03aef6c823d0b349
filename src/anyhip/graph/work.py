"""What a node does. It is a value: graphs, their clones and their executables share it."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple

from anyhip.base.commands import Command, Copy, Fill, HostCall, Launch
from anyhip.runtime.device import Device
from anyhip.space import addresses
from anyhip.space.allocation import Kind


class NodeType(IntEnum):
    """The values are HIP's."""

    KERNEL = 0
    MEMCPY = 1
    MEMSET = 2
    HOST = 3
    GRAPH = 4
    EMPTY = 5
    EVENT_WAIT = 6
    EVENT_RECORD = 7
    MEM_ALLOC = 10
    MEM_FREE = 11
    MEM_OP = 14  # A captured wait for a word, or write of one.


class Work(NamedTuple):
    type: NodeType
    value: Any = None  # A command, an event, a child graph or a block of graph memory.
    device: Device | None = None  # Where a command was captured or added.
    # Whose memory a copy reads and writes, or a memset writes. None is the host's.
    places: tuple[Device | None, ...] = ()
    kind: int | None = None  # The direction that the C API was told for a copy, if any.
    given: Any = None  # The parameters in the form that the C API was given them.


EMPTY = Work(NodeType.EMPTY)


def command_work(command: Command, device: Device, given: object = None) -> Work:
    """The work of a node that holds a command."""
    if isinstance(command, Launch):
        return Work(NodeType.KERNEL, command, device, given=given)
    if isinstance(command, Copy):
        places = place(command.source), place(command.target)
        return Work(NodeType.MEMCPY, command, device, places, given=given)
    if isinstance(command, Fill):
        return Work(NodeType.MEMSET, command, device, (place(command.target),), given=given)
    kind = NodeType.HOST if isinstance(command, HostCall) else NodeType.MEM_OP
    return Work(kind, command, device, given=given)


def place(address: int) -> Device | None:
    """The device whose memory this is, or None for the host's."""
    allocation = addresses.find(address)
    if allocation is None or allocation.kind in (Kind.PINNED, Kind.REGISTERED):
        return None
    device: Device = allocation.device
    return device
