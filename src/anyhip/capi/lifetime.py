"""What the shim asks for at a program's start and end (LOCK-6)."""

from __future__ import annotations

import atexit
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from anyhip.base.errors import Error
from anyhip.base.settings import Topic, settings
from anyhip.capi import binaries
from anyhip.runtime import process
from anyhip.runtime.hostcalls import on_queue_thread

_started = _exiting = False


def start() -> None:
    """Open the devices."""
    global _started
    if _started:
        return
    _started = True
    with _printing_errors():
        if settings().topics & Topic.API:
            from anyhip.capi import tracing

            tracing.register(tracing.print_calls)
        binaries.open_managed_variables()


def open_variables() -> None:
    """Host code is about to use a managed variable, perhaps of a library that has just loaded."""
    with _printing_errors():
        binaries.open_managed_variables()


@contextmanager
def _printing_errors() -> Iterator[None]:
    """A C program sees at most a code, so the reason for a failure is printed."""
    try:
        yield
    except Error as error:
        print(f"anyhip: {error}", file=sys.stderr)


def drain() -> bool:
    """The program has begun to exit. False if the runtime can serve no more calls."""
    global _exiting
    if on_queue_thread():  # A host function has exited, and its stream waits for it.
        return False
    _exiting = True
    process.finish()
    return True


def unregister(binary: int) -> None:
    """At exit nothing is unloaded: a driver may have stopped, and a destructor may still launch."""
    if _exiting:
        process.finish()
    else:
        binaries.unregister(binary)


def finish() -> None:
    """Run the exit functions of a Python that the shim started, and never finalizes."""
    atexit._run_exitfuncs()
