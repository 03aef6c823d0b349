"""Copies that a library makes for itself."""

from anyhip.capi.convert.copies import linear_copy
from anyhip.memory.copies.submission import finish
from anyhip.runtime.stream import Stream


def copy_now(target: int, source: int, size: int, stream: Stream) -> None:
    """It waits for this stream alone, so another's capture goes on."""
    finish(stream, linear_copy(target, source, size))
