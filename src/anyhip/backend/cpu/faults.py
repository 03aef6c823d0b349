"""The errors that report a fault on a CPU device."""

from __future__ import annotations

from anyhip.base.errors import FaultError, Status

_OUTSIDE_ADDRESS_SPACE = (1 << 64) - 1
_ILLEGAL, _FAILURE = Status.hipErrorIllegalAddress, Status.hipErrorLaunchFailure

# In the order of `Cause` in native/fault.hpp.
_CAUSES = (
    (_ILLEGAL, "touched {address}, where it has no memory. Check its indices and pointers"),
    (_ILLEGAL, "touched {address}, for which the system has no page. Is the machine out of RAM?"),
    (_ILLEGAL, "overflowed its stack. Check its recursion and the size of its local arrays"),
    (_FAILURE, "divided an integer by zero, or overflowed in a division"),
    (_FAILURE, "trapped, aborted or reached an illegal instruction"),
    (Status.hipErrorAssert, "failed an assertion: {text}"),
    (_ILLEGAL, "freed {address}, which is no live block of the device's heap"),
    (Status.hipErrorLaunchOutOfResources, "found no room for its shared memory and its threads"),
    (_FAILURE, "synchronized its grid, which needs a cooperative launch"),
)


def fault_error(cause: int, address: int, symbol: str | None, text: str) -> FaultError:
    status, message = _CAUSES[cause]
    who = "a copy, fill or stream value" if symbol is None else f"kernel {symbol}"
    where = "a wild address" if address == _OUTSIDE_ADDRESS_SPACE else f"address {address:#x}"
    what = message.format(address=where, text=text)
    stop = "" if what.endswith((".", "?")) else "."
    return FaultError(f"{who} {what}{stop} The device runs no more work until it is reset", status)
