"""The errors that report a fault on a CPU device."""

from __future__ import annotations

from anyhip.base.errors import FaultError, Status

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


def fault_error(cause: int, address: int, kernel: str | None, text: str) -> FaultError:
    status, message = _CAUSES[cause]
    who = "a copy, fill or stream value" if kernel is None else f"kernel {kernel}"
    where = "a wild or misaligned address" if address == _UNKNOWN else f"address {address:#x}"
    what = message.format(address=where, number=address, text=text)
    stop = "" if what.endswith((".", "?")) else "."
    return FaultError(f"{who} {what}{stop} The device runs no more work until it is reset", status)
