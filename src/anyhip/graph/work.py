"""What a node does. It is a value: graphs, their clones and their executables share it."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

from anyhip.base.commands import Command, Copy, Fill, HostCall, Launch
from anyhip.graph.hooks import GRAPH_HOOKS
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
    CONDITIONAL = 13  # CUDA's value.
    MEM_OP = 14  # A captured wait for a word, or write of one.


class Work:
    """Never changed once made."""

    def __init__(
        self,
        type: NodeType,
        value: Any = None,
        device: Device | None = None,
        given: Any = None,
        places: tuple[Device | None, ...] = (),
        kind: int | None = None,
    ) -> None:
        self.type = type
        self.value = value  # A command, an event, a child graph, a block or a conditional.
        self.device = device  # Where a command was captured or added.
        self.given = given  # The parameters in the form that the C API was given them.
        self.places = places  # Whose memory a copy reads and writes, or a memset writes.
        self.kind = kind  # The direction that the C API was told for a copy.
        locate = GRAPH_HOOKS.call_site
        self.origin: Any = None if locate is None else locate()


EMPTY = Work(NodeType.EMPTY)
_KERNEL = NodeType.KERNEL  # Looking up a member takes as long as making a work.


def command_work(
    command: Command, device: Device, given: object = None, kind: int | None = None
) -> Work:
    """The work of a node that holds a command."""
    if isinstance(command, Launch):
        return Work(_KERNEL, command, device, given)
    if isinstance(command, Copy):
        places = place(command.source), place(command.target)
        return Work(NodeType.MEMCPY, command, device, given, places, kind)
    if isinstance(command, Fill):
        return Work(NodeType.MEMSET, command, device, given, (place(command.target),))
    is_call = isinstance(command, HostCall)
    return Work(NodeType.HOST if is_call else NodeType.MEM_OP, command, device, given)


def place(address: int) -> Device | None:
    """The device whose memory this is, or None for the host's."""
    allocation = addresses.find(address)
    if allocation is None or allocation.kind in (Kind.PINNED, Kind.REGISTERED):
        return None
    device: Device = allocation.device
    return device
