"""HIP's arrays. Nothing samples them, so they are plain device memory with gapless rows."""

from __future__ import annotations

from typing import NamedTuple

from anyhip.memory.device import free, memory_of
from anyhip.runtime.device import Device


class Format(NamedTuple):
    """What an element holds. `kind` is a `hipChannelFormatKind`."""

    kind: int
    bits: int  # Of each channel.
    channels: int


class Array:
    """A height or depth of 0 means that the array lacks that dimension."""

    def __init__(
        self, device: Device, format: Format, extent: tuple[int, int, int], flags: int
    ) -> None:
        self.device = device
        self.format = format
        self.extent = width, height, depth = extent
        self.flags = flags
        self.is_level = False  # Of a mipmapped array, which frees it.
        self.element = format.bits // 8 * format.channels
        self.pitch = width * self.element
        self.rows, self.slices = height or 1, depth or 1
        self.size = self.pitch * self.rows * self.slices
        self.address = memory_of(device).allocate(self.size).address

    def free(self) -> None:
        """Wait for the device's work, and give the memory back (STR-3)."""
        free(self.address)
