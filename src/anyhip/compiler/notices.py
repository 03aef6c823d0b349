"""Tells someone at a terminal why a program that is compiling seems to stand still."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

PATIENCE = 2.0  # Seconds.
_STANDARD_ERROR = 2


@contextmanager
def if_slow(doing: str) -> Iterator[None]:
    if not os.isatty(_STANDARD_ERROR):
        yield
        return
    import threading  # A cache hit never comes here.

    timer = threading.Timer(PATIENCE, _say, [doing])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def _say(doing: str) -> None:
    line = f"anyhip: {doing}; the result will be cached\n"
    with suppress(OSError):
        os.write(_STANDARD_ERROR, line.encode(errors="replace"))
