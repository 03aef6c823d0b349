"""Python functions that run in stream order, on a queue's thread."""

from __future__ import annotations

from _thread import get_ident
from collections import deque
from collections.abc import Callable

from anyhip.base.commands import HostCall, python_call
from anyhip.base.errors import Error, FaultError, Status

RUNNING: set[int] = set()  # The threads that are inside a host function.


class HostCalls:
    """Wraps functions for one device, and keeps their exceptions for its next synchronization."""

    def __init__(self) -> None:
        self.failures: deque[BaseException] = deque(maxlen=16)

    def command(self, function: Callable[[], object]) -> HostCall:
        def call() -> None:
            RUNNING.add(get_ident())
            try:
                function()
            except BaseException as error:
                self.failures.append(error)
            finally:
                RUNNING.discard(get_ident())

        return python_call(call)

    def raise_failure(self) -> None:
        """Raise for the earliest exception that has not been reported, and forget the rest."""
        try:
            error = self.failures.popleft()
        except IndexError:
            return
        self.failures.clear()
        raise FaultError(f"a host function raised {error!r}") from error


def guard_wait() -> None:
    """Refuse a wait for unfinished work inside a host function, which that work may follow."""
    if get_ident() in RUNNING:
        raise Error(
            "a host function may not wait for a device, as it could be waiting for itself",
            Status.hipErrorIllegalState,
        )
