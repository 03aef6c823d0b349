"""The debug settings that make asynchronous calls wait (DBG-2 to DBG-5)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from anyhip.base.commands import Command, Copy, Fill, Launch
from anyhip.base.settings import Settings, Topic
from anyhip.runtime.hostcalls import on_queue_thread

if TYPE_CHECKING:
    from anyhip.runtime.stream import Stream

_BEFORE, _AFTER = 1, 2


class DebugWaits:
    """Makes the host wait for a command's stream. Such a wait promises the program no order."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._kernels = settings.serialize_kernel | _AFTER * settings.launch_blocking
        self._fills = _AFTER * settings.api_blocking
        self._copies = settings.serialize_copy | _AFTER * settings.sync_copy | self._fills

    def any_set(self) -> bool:
        return bool(self._kernels or self._copies or self._settings.blocking_kernels)

    def before(self, stream: Stream, command: Command) -> None:
        if self._waits(command, _BEFORE, "before"):
            stream.join_implicit()
            stream.point(False).wait_privately()

    def after(self, stream: Stream, command: Command) -> None:
        if self._waits(command, _AFTER, "after"):
            stream.point(False).wait_privately()
            stream.device.backend.raise_fault()

    def _waits(self, command: Command, side: int, word: str) -> bool:
        if on_queue_thread():
            return False
        if isinstance(command, Launch):
            kernel = command.kernel
            listed = not self._settings.blocking_kernels.isdisjoint((kernel.name, kernel.symbol))
            sides, what = self._kernels | _AFTER * listed, f"kernel {kernel.name}"
        elif isinstance(command, Copy):
            sides, what = self._copies, "a copy"
        elif isinstance(command, Fill):
            sides, what = self._fills, "a memset"
        else:
            return False
        if sides & side:
            self._settings.log(Topic.SYNC, f"LAUNCH_BLOCKING: waiting {word} {what}")
        return bool(sides & side)
