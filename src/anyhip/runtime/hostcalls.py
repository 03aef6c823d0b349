"""Host functions, which run in stream order on a queue's thread, and may not wait there."""

from __future__ import annotations

from _thread import get_ident
from collections import deque
from collections.abc import Callable

from anyhip.backend.seam import Backend
from anyhip.base.commands import HostCall, python_call
from anyhip.base.errors import Error, FaultError, Status
from anyhip.base.thread_state import thread_number

_thread_tests: list[Callable[[], bool]] = []  # One for each kind of back end in use.
_latest_own = 0  # The thread that was last found to be one of the program's own.
_kinds: set[type] = set()
DRIVING: set[int] = set()  # The threads that are in a `Driver`, and wait only for its own stream.


class HostCalls:
    """Wraps Python functions for a device, and keeps their exceptions for its next host wait."""

    def __init__(self, backend: Backend) -> None:
        self.failures: deque[tuple[str, BaseException]] = deque(maxlen=16)
        if type(backend) not in _kinds:
            _kinds.add(type(backend))
            _thread_tests.append(backend.on_queue_thread)

    def command(self, function: Callable[[], object]) -> HostCall:
        def call() -> None:
            try:
                function()
            except BaseException as error:
                self.failures.append((f"a host function raised {error!r}", error))

        return python_call(call)

    def raise_failure(self) -> None:
        """Raise for the earliest exception that has not been reported, and forget the rest."""
        try:
            message, error = self.failures.popleft()
        except IndexError:
            return
        self.failures.clear()
        raise FaultError(message) from error


def on_queue_thread() -> bool:
    """Whether the caller is a host function, or something that one has called."""
    global _latest_own
    if thread_number() == _latest_own:
        return False
    for test in _thread_tests:
        if test():
            return True
    _latest_own = thread_number()
    return False


def guard_wait() -> None:
    """Refuse a wait inside a host function, since the work may follow that very function.

    A call that would change something before it waits asks first.
    """
    if on_queue_thread() and get_ident() not in DRIVING:
        raise Error(
            "a host function may not wait for a device, as it could be waiting for itself",
            Status.hipErrorIllegalState,
        )
