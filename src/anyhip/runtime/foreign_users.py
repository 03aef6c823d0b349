"""Ordering a command with the other libraries that use its memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from anyhip.base.commands import Command
from anyhip.runtime.hostcalls import guard_wait

if TYPE_CHECKING:
    from anyhip.runtime.stream import Stream


class ForeignUser(Protocol):
    """Another library that uses some memory, as `Resource.foreign_users` lists it."""

    def stream(self) -> Stream | None:
        """The stream that its next work would go to. None if it works on the host."""


def other_streams(command: Command, own: Stream) -> list[Stream | None] | None:
    """Where other libraries use the command's memory now, if anywhere but on `own`.

    None in the list stands for the host. Raises if a resource refuses to be used.
    """
    streams: list[Stream | None] | None = None
    asked = None
    if command.resources is not None:
        for resource in command.resources:
            if resource.refusal is not None:
                raise resource.refusal()
            if resource.foreign_users is not None and resource.foreign_users is not asked:
                asked = resource.foreign_users
                for user in asked:
                    stream = user.stream()
                    if stream is not own and (streams is None or stream not in streams):
                        streams = [stream] if streams is None else [*streams, stream]
    return streams


def wait_for_them(own: Stream, others: list[Stream | None]) -> None:
    """Order our next command after their work so far."""
    if None in others:
        guard_wait()
    for other in others:
        if other is not None:
            other.require_uncaptured()
            own.follow(other.point(False))


def make_them_wait(own: Stream, others: list[Stream | None]) -> None:
    """Order their later work after our last command. For the host that is a wait."""
    for other in others:
        if other is not None:
            other.follow(own.point(False))
    if None in others:
        own.point(False).wait()
        own.device.raise_fault()
