"""Work whose later steps depend on what its earlier ones compute.

Kernels that launch kernels, and conditional graph nodes, are such work. The host drives it: it
submits a step, waits, reads what came out and submits the next. That takes place inside a host
call, on a private stream, so that the program's own thread goes on and any back end can do it.
"""

from __future__ import annotations

from _thread import get_ident
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from anyhip.base.commands import Command, HostCall, python_call
from anyhip.base.errors import Error, FaultError
from anyhip.runtime.hooks import HOOKS
from anyhip.runtime.hostcalls import DRIVING

if TYPE_CHECKING:
    from anyhip.runtime.device import Device
    from anyhip.runtime.stream import Stream

_idle_streams: dict[Device, list[Stream]] = defaultdict(list)


class Driver:
    """The owner of a command that only stands for the work. `steps` submits that to a stream."""

    def __init__(self, device: Device, steps: Callable[[Stream], None]) -> None:
        self._device = device
        self._steps = steps

    def __call__(self) -> None:
        """Do the work on a private stream. A failure is reported at the next synchronization."""
        DRIVING.add(get_ident())
        try:
            stream = take_stream(self._device)
            try:
                self._steps(stream)
                finish(stream)
            finally:
                give_back_stream(stream)
        except FaultError:
            pass  # The device reports it.
        except BaseException as error:
            reason = error.args[0] if isinstance(error, Error) else repr(error)
            self._device.host_calls.failures.append((reason, error))
        finally:
            DRIVING.discard(get_ident())

    def host_call(self, command: Command | None = None) -> HostCall:
        """What a queue can run, in place of the command if there is one."""
        call = python_call(self)
        call.resources = None if command is None else command.resources
        return call

    def divert(self, command: Command, stream: Stream) -> Command | None:
        """What to submit to the stream in place of the command, if anything.

        A tool that follows the exact order must see the steps in the program's own stream.
        """
        if not HOOKS.exact_order:
            return self.host_call(command)
        with suppress(FaultError):
            self._steps(stream)
        return None


def finish(stream: Stream) -> None:
    """Wait for the steps so far. After a fault there are no results to go on from."""
    stream.point(False).wait()
    stream.device.raise_fault()


def give_back_stream(stream: Stream) -> None:
    _idle_streams[stream.device].append(stream)


def take_stream(device: Device) -> Stream:
    """A private stream that no other can hold up."""
    while True:
        try:
            stream = _idle_streams[device].pop()
        except IndexError:
            stream = device.create_stream(blocking=False, threaded=True)
            stream.keep_own_queue()
        if not stream.destroyed:  # By a reset.
            return stream
