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

    def passed(self, point: Any) -> None:
        """The API promises that the host is ordered after the point from now on."""

    def skipped_wait(self, stream: Any) -> None:
        """The stream was told to wait for an event that had never been recorded."""

    def delegated(self, stream: Any, courier: Any) -> None:
        """The courier's next command stands for number `stream.count` of the stream."""

    def allocated(self, allocation: Any, stream: Any) -> None:
        """Memory is live for the stream's later work. With None, for anyone's."""

    def freed(self, allocation: Any, stream: Any, after_uses: bool) -> None:
        """Memory ends in the stream's order, or at once with None, or after its uses so far."""

    def refused(self, address: int, size: int) -> None:
        """A copy or a memset was refused, because no live allocation holds the address."""

    def keeps(self, stream: Any) -> bool:
        """Whether a destroyed and finished stream must still stay in clocks."""
        return False

    def called(self, name: str, began: int) -> None:
        """A call of the C API has ended."""


OBSERVERS: list[Observer] = []  # Filled when the runtime starts.
