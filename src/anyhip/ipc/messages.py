"""A message keeps what was sent alive until it arrives, and says when its contents are written."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from anyhip.ipc import state
from anyhip.ipc.events import Signal, is_pending, new_signal
from anyhip.ipc.handles import Handle
from anyhip.runtime import capturing, process
from anyhip.runtime.device import Device
from anyhip.runtime.stream import Stream

LINGER = 5  # Seconds for which an ending process waits for its messages to be received.


def send(kept: object, uses: dict[Stream, int], device: Device) -> Handle:
    """A message that keeps an object until it is received, and is ready after these commands."""
    export, signal = new_signal()
    try:
        signal.record_after(uses, device)
    except BaseException:
        state.exporter().retire(export)
        raise
    state.exporter().keep_until_received(export, kept)
    return export.handle


@contextmanager
def receive(handle: Handle) -> Iterator[Signal]:
    """Open what was sent inside the `with` block. The sender keeps it until that ends."""
    hold = state.open_cell(handle)
    try:
        yield Signal(hold)
    finally:
        hold.cell.visit()


def order(message: Signal, stream: Stream) -> bool:
    """Put the stream's later work after the sender's. False if there was no need to."""
    watcher = message.pending(message.hold.cell.latest, stream.device)
    if watcher is None:
        return False
    if capturing.OPEN or stream.captured_by_driver():  # The stream may take no wait now.
        return is_pending(watcher.wait())
    message.hold_back(stream, watcher)
    return True


def linger() -> None:
    """Before this process ends, let its receivers open what it sent, and let its writes finish."""
    exporter = state.exporter_if_started()
    if exporter is not None and exporter.process == os.getpid():
        process.finish()
        deadline = time.monotonic() + LINGER
        while exporter.is_awaited() and time.monotonic() < deadline:
            time.sleep(0.002)
