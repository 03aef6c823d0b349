"""Work that a library does for itself."""

from collections.abc import Iterator
from contextlib import contextmanager

from anyhip.api import streams
from anyhip.capi.convert.copies import linear_copy
from anyhip.memory.copies.submission import finish
from anyhip.runtime.stream import Stream


def copy_now(target: int, source: int, size: int, stream: Stream) -> None:
    """It waits for this stream alone, so another's capture goes on."""
    finish(stream, linear_copy(target, source, size))


@contextmanager
def private_stream(beside: Stream) -> Iterator[Stream]:
    """One that no work or capture of the program's holds up. Its work is done at the end."""
    owner = streams.Stream(device=beside.device.ordinal, blocking=False)
    stream = streams.resolve(owner)
    yield stream
    stream.point(False).wait()
