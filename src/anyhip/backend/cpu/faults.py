"""The report of a fault on a CPU device."""

from __future__ import annotations

import os
from _thread import RLock
from contextlib import suppress
from typing import NamedTuple

from anyhip.backend.cpu.bindings import Engine
from anyhip.base.errors import FaultError, Status
from anyhip.base.settings import settings

_UNKNOWN = (1 << 64) - 1
_ILLEGAL, _FAILURE = Status.hipErrorIllegalAddress, Status.hipErrorLaunchFailure

# In the order of `Cause` in native/fault.hpp.
_CAUSES = (
    (_ILLEGAL, "made an illegal access at {address}. Check its indices and pointers"),
    (_ILLEGAL, "touched {address}, for which the system has no page. Is the machine out of RAM?"),
    (
        _ILLEGAL,
        "overflowed its stack. Check its recursion and local arrays, or raise hipLimitStackSize",
    ),
    (_FAILURE, "divided an integer by zero, or overflowed in a division"),
    (_FAILURE, "trapped, aborted, or synchronized its grid outside a cooperative launch"),
    (Status.hipErrorAssert, "failed an assertion: {text}"),
    (_ILLEGAL, "freed {address}, which is no live block of the device's heap"),
    (Status.hipErrorLaunchOutOfResources, "found no room for its shared memory and its threads"),
    (
        Status.hipErrorLaunchTimeOut,
        "waits for blocks that cannot start: the device runs {number} of its blocks at once, as an "
        "A100 does, and all of those are waiting. Launch a smaller grid",
    ),
    (_ILLEGAL, "{text}"),
)


class Fault(NamedTuple):
    """A `Fault` of native/fault.hpp."""

    cause: int
    address: int
    kernel: str | None
    text: str
    block: list[int]  # Empty if no block was running.
    last: list[int]  # The faulting threads may run on through a row of blocks, up to this one.
    trail: list[int]


class Faults:
    """Reports a device's fault. The first report of each also goes to the standard error, as a
    program may ignore what its calls return."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._lock = engine, RLock()
        self._message = ""

    def raise_fault(self) -> None:
        if fields := self._engine.fault():
            fault = Fault(*fields)
            raise FaultError(self._noticed(fault), _CAUSES[fault.cause][0])

    def notice(self) -> None:
        """Call this before the fault, or the code that it happened in, is gone."""
        if fields := self._engine.fault():
            self._noticed(Fault(*fields))

    def reset(self) -> None:
        self.notice()
        self._engine.reset()
        self._message = ""

    def _noticed(self, fault: Fault) -> str:
        with self._lock:
            if not self._message:
                self._message = _describe(fault)
                hint = "" if settings().check else "anyhip: `anyhip check` tells more\n"
                with suppress(OSError):
                    os.write(2, f"anyhip: {self._message}\n{hint}".encode(errors="replace"))
            return self._message


def _describe(fault: Fault) -> str:
    who = "a copy, fill or stream value" if fault.kernel is None else f"kernel {fault.kernel}"
    is_named = fault.address != _UNKNOWN
    where = f"address {fault.address:#x}" if is_named else "a wild or misaligned address"
    what = _CAUSES[fault.cause][1].format(address=where, number=fault.address, text=fault.text)
    stop = "" if what.endswith((".", "?")) else "."
    return f"{_place(fault)}{who} {what}{stop} The device runs no more work until it is reset"


def _place(fault: Fault) -> str:
    if not fault.block:
        return ""
    from anyhip.backend.cpu.line_tables import source_line

    x, y, z = fault.block
    block = f"block [{x},{y},{z}]"
    if fault.last != fault.block:
        block = f"one of the blocks [{x},{y},{z}] to [{','.join(map(str, fault.last))}]"
    line = source_line(fault.trail)
    return f"{line}: in {block}, " if line else f"in {block}, "
