"""Clean-up that cannot run where it arises.

A finalizer may run on any thread, under any lock and during a capture, so it only calls `defer`.
The next API call runs what has gathered. Actions never block.
"""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Callable

from anyhip.base.clock import Clock, all_reached
from anyhip.base.errors import Error, Status

Action = Callable[[], object]

_deferred: deque[Action] = deque()
_waiting: deque[tuple[Clock, Action]] = deque()
_refusal: list[str] = []
_any_deferred = False  # Faster to test than the deque. Compiled code sets both under the GIL.


def defer(action: Action) -> None:
    """Have the next API call run `action`."""
    global _any_deferred
    _deferred.append(action)
    _any_deferred = True


def after(clock: Clock, action: Action) -> None:
    """Run `action` at the first synchronization that finds the work of `clock` finished."""
    _waiting.append((clock, action))


def drain() -> None:
    """Run the deferred actions. API calls start with this, holding no lock."""
    global _any_deferred
    while _any_deferred:
        if _refusal:
            raise Error(_refusal[0], Status.hipErrorNotInitialized)
        action = _deferred.popleft()
        _any_deferred = bool(_deferred)
        _run(action)
        del action  # What it held may defer more.


def drain_finished() -> None:
    """Also run the actions whose work has finished."""
    drain()
    if _waiting:
        _defer_finished()
        drain()


def _defer_finished() -> None:
    for _ in range(len(_waiting)):
        try:
            clock, action = _waiting.popleft()
        except IndexError:
            return
        if all_reached(clock):
            defer(action)
        else:
            _waiting.append((clock, action))


def refuse_calls(reason: str) -> None:
    """Make every later `drain` raise, which costs calls no check of their own."""
    _refusal.append(reason)
    defer(object)


def _run(action: Action) -> None:
    try:
        action()
    except Error as error:  # The call that happened to run it is not at fault.
        warnings.warn(f"anyhip could not release an object: {error}", ResourceWarning, 2)
