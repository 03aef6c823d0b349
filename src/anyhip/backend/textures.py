"""The seam's part for arrays, textures and surfaces. Arguments arrive checked."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple, Protocol

Extent = tuple[int, int, int]  # A height or depth of 0 means that the dimension is lacking.

LAYERED, SURFACE, CUBEMAP, GATHER = 1, 2, 4, 8  # An array's flags. The values are HIP's.
STACKED = LAYERED | CUBEMAP  # The depth counts separate planes.
FACES = 6


class Channel(IntEnum):
    """The kind of number in a channel. The values are HIP's."""

    SIGNED = 0
    UNSIGNED = 1
    FLOAT = 2


class Format(NamedTuple):
    """What a texel holds."""

    kind: Channel
    bits: int  # Of each channel.
    channels: int

    @property
    def size(self) -> int:
        return self.bits // 8 * self.channels


# By the number that the driver API gives them: the kind and the bits of a channel.
DRIVER_CHANNELS = {
    1: (Channel.UNSIGNED, 8),
    2: (Channel.UNSIGNED, 16),
    3: (Channel.UNSIGNED, 32),
    8: (Channel.SIGNED, 8),
    9: (Channel.SIGNED, 16),
    10: (Channel.SIGNED, 32),
    16: (Channel.FLOAT, 16),
    32: (Channel.FLOAT, 32),
}
DRIVER_FORMATS = {channel: number for number, channel in DRIVER_CHANNELS.items()}
# The uncompressed formats of a view, from number 1 on.
VIEW_FORMATS = [
    Format(*DRIVER_CHANNELS[number], channels)
    for number in (1, 8, 2, 9, 3, 10, 16, 32)
    for channels in (1, 2, 4)
]


class ArrayShape(NamedTuple):
    format: Format
    extent: Extent
    flags: int = 0

    @property
    def pitch(self) -> int:
        """The bytes in a row. To copies, an array's rows and slices have no gaps."""
        return self.extent[0] * self.format.size

    @property
    def rows(self) -> int:
        return self.extent[1] or 1

    @property
    def slices(self) -> int:
        return self.extent[2] or 1

    @property
    def size(self) -> int:
        return self.pitch * self.rows * self.slices

    def level(self, number: int) -> ArrayShape:
        """The shape of a mipmap's level."""
        width, height, depth = (size and max(size >> number, 1) for size in self.extent)
        depth = self.extent[2] if self.flags & STACKED else depth
        return self._replace(extent=(width, height, depth))


class Storage(IntEnum):
    """The values are HIP's resource types."""

    ARRAY = 0
    MIPMAP = 1
    LINEAR = 2
    PITCHED = 3


class View(NamedTuple):
    """Another format of the same size, and a part of the levels and layers."""

    format: Format
    levels: range
    layers: range  # For cubemaps, the first counts faces and the length whole cubes.


class Texels(NamedTuple):
    """What a texture or a surface is made of."""

    storage: Storage
    shape: ArrayShape
    addresses: tuple[int, ...]  # Of each level.
    pitch: int = 0  # Of pitched memory, in bytes.
    view: View | None = None


class AddressMode(IntEnum):
    """What lies beyond a texture's edge. The values are HIP's."""

    WRAP = 0
    CLAMP = 1
    MIRROR = 2
    BORDER = 3


class Sampling(NamedTuple):
    address_modes: tuple[AddressMode, ...] = (AddressMode.CLAMP,) * 3
    linear: bool = False
    normalized_coordinates: bool = False
    normalized_values: bool = False  # Integers of 8 and 16 bits read as floats of at most 1.
    srgb: bool = False
    border: tuple[float, ...] = (0, 0, 0, 0)
    linear_levels: bool = False
    exact_levels: bool = False  # A GPU may not skip a level that has little weight.
    level_bias: float = 0
    level_range: tuple[float, float] = (0, 0)
    anisotropy: int = 0
    seamless: bool = False


class Textures(Protocol):
    """One device's arrays, textures and surfaces."""

    # Whether the back end makes arrays. If not, they are plain device memory.
    has_own_arrays: bool

    def create_array(self, shape: ArrayShape, levels: int) -> list[int]:
        """An address for each level, which serves only in copies and in `Texels`.

        With 0 levels it is no mipmap, and has one address.
        """

    def destroy_array(self, addresses: list[int]) -> None:
        """No pending work uses it."""

    def create_texture(self, texels: Texels, sampling: Sampling) -> int:
        """The handle that kernels take. It is not 0, and no live surface has it."""

    def create_surface(self, texels: Texels) -> int:
        """Likewise, for one array."""

    def destroy(self, handle: int) -> None:
        """End a texture or a surface that no pending work uses."""
