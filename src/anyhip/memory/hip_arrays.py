"""HIP's arrays and mipmapped arrays: plain device memory with gapless rows."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from anyhip.base.errors import InvalidValueError
from anyhip.memory.device import free, memory_of
from anyhip.runtime.device import Device

Extent = tuple[int, int, int]  # A height or depth of 0 means that the dimension is lacking.

# Arrays are plain memory, so these only bound what programs may ask for.
MAX_1D, MAX_2D, MAX_3D, MAX_LAYERS = 16384, 16384, (16384, 16384, 8192), 2048

LAYERED, SURFACE, CUBEMAP, GATHER = 1, 2, 4, 8  # HIP's flags.
_STACKED = LAYERED | CUBEMAP  # The depth counts separate planes.
_FLAGS = _STACKED | SURFACE | GATHER
_FACES = 6


class Channel(IntEnum):
    """The kind of number in a channel. The values are HIP's."""

    SIGNED = 0
    UNSIGNED = 1
    FLOAT = 2


_BITS = {Channel.SIGNED: (8, 16, 32), Channel.UNSIGNED: (8, 16, 32), Channel.FLOAT: (16, 32)}


class Format(NamedTuple):
    """What an element holds. Make one with `make_format`."""

    kind: Channel
    bits: int  # Of each channel.
    channels: int


def make_format(kind: int, bits: list[int]) -> Format:
    """The format with so many bits in each channel. Channels that are lacking have 0."""
    channels = bits.count(bits[0])
    is_known = kind in list(Channel) and bits[0] in _BITS[Channel(kind)]
    if not is_known or channels == 3 or any(bits[channels:]):
        raise InvalidValueError(f"channels of {bits} bits and kind {kind} are no array format")
    return Format(Channel(kind), bits[0], channels)


def require_shape(extent: Extent, flags: int) -> None:
    width, height, depth = extent
    if flags & CUBEMAP:
        cubes = MAX_LAYERS // _FACES if flags & LAYERED else 1
        valid = width == height <= MAX_2D and not depth % _FACES and 0 < depth <= cubes * _FACES
    elif flags & LAYERED:
        valid = max(width, height) <= (MAX_2D if height else MAX_1D) and 0 < depth <= MAX_LAYERS
    elif depth:
        valid = height > 0 and all(map(int.__le__, extent, MAX_3D))
    else:
        valid = max(width, height) <= (MAX_2D if height else MAX_1D)
    if flags & GATHER and (depth or not height):
        valid = False
    if not (valid and width) or flags & ~_FLAGS:
        raise InvalidValueError(f"no array has the extent {extent} and the flags {flags:#x}")


class HipArray:
    """Its shape has passed `require_shape`."""

    def __init__(self, device: Device, format: Format, extent: Extent, flags: int) -> None:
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


class Mipmap:
    """An array in several sizes, each half of the one before."""

    def __init__(
        self, device: Device, format: Format, extent: Extent, count: int, flags: int
    ) -> None:
        shrinking = 2 if flags & _STACKED else 3
        if not 0 < count <= max(extent[:shrinking]).bit_length():
            raise InvalidValueError(f"an array of {extent} cannot have {count} levels")
        self.device = device
        self.levels: list[HipArray] = []
        try:
            for level in range(count):
                halved = (size and max(size >> level, 1) for size in extent[:shrinking])
                width, height, depth = *halved, *extent[shrinking:]
                self.levels.append(HipArray(device, format, (width, height, depth), flags))
                self.levels[-1].is_level = True
        except BaseException:
            self.free()
            raise

    def level(self, number: int) -> HipArray:
        if number >= len(self.levels):
            raise InvalidValueError(f"there is no level {number} among {len(self.levels)}")
        return self.levels[number]

    def free(self) -> None:
        for level in self.levels:
            level.free()
