"""Where the timeline and the checker watch the runtime. With neither, that costs one test."""

from __future__ import annotations

from typing import Any

from anyhip.backend.seam import Queue
from anyhip.base.commands import Command


class Observer:
    """Each method does nothing until overridden. Times are `time.monotonic_ns`."""

    def submitting(self, stream: Any, command: Command, queue: Queue) -> Command:
        """What the queue gets in the command's place. The stream's lock is held."""
        return command

    def submitted(self, stream: Any, command: Command, queue: Queue) -> None:
        """The command is number `stream.count`. The stream's lock is still held."""

    def ticked(self, stream: Any) -> None:
        """An allocation or a free is about to take effect."""

    def followed(self, stream: Any, point: Any) -> None:
        """The stream's later work is now ordered after another stream's point."""

    def waited(self, point: Any, began: int) -> None:
        """The host has waited for a point."""

    def called(self, name: str, began: int) -> None:
        """A call of the C API has ended."""


OBSERVERS: list[Observer] = []  # Filled when the runtime starts.
