"""Finds this process's records that will never be written, so that nobody waits for them.

A GPU that has faulted writes nothing more, and the program may never make the call that reports it.
So one thread looks, for as long as any record is pending.
"""

from __future__ import annotations

import time
from _thread import start_new_thread
from typing import Protocol
from weakref import WeakSet

from anyhip.base.lock import Lock

_PAUSE = 0.1


class Recorder(Protocol):
    def give_up_lost_records(self) -> bool:
        """Returns whether any record is still pending."""


_lock = Lock()  # Guards both.
_watched: WeakSet[Recorder] = WeakSet()
_is_running = False


def watch(recorder: Recorder) -> None:
    """It has just made a record."""
    global _is_running
    with _lock:
        _watched.add(recorder)
        if not _is_running:
            start_new_thread(_run, ())
            _is_running = True


def _run() -> None:
    global _is_running
    while True:
        time.sleep(_PAUSE)
        _look()
        with _lock:
            if not _watched:
                _is_running = False
                return


def _look() -> None:
    with _lock:
        recorders = list(_watched)
        _watched.clear()
    pending = [each for each in recorders if each.give_up_lost_records()]
    with _lock:
        _watched.update(pending)
