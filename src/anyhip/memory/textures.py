"""Textures and surfaces: what they may be made of, and how long they last."""

from __future__ import annotations

from functools import cache, partial

from anyhip.backend.textures import (
    CUBEMAP,
    FACES,
    STACKED,
    ArrayShape,
    Channel,
    Format,
    Sampling,
    Storage,
    Texels,
    View,
)
from anyhip.base.clock import Clock, all_reached
from anyhip.base.errors import InvalidValueError
from anyhip.base.lock import Lock
from anyhip.memory.hip_arrays import MAX_1D
from anyhip.runtime import finalizers
from anyhip.runtime.device import Device
from anyhip.space import addresses

# The limits of NVIDIA's GPUs, on every device.
ALIGNMENT, PITCH_ALIGNMENT = 512, 32
MAX_LINEAR = 1 << 30  # In texels.
MAX_PITCHED = MAX_1D, 65000, (2 << 20) - PITCH_ALIGNMENT  # A width, a height and a pitch.


_lock = Lock()  # Lets only one thread destroy an object.


class FilterError(InvalidValueError):
    """These texels cannot be filtered."""


class ReadModeError(InvalidValueError):
    """These texels cannot be read normalized."""


def linear_texels(address: int, format: Format, size: int) -> Texels:
    width = size // format.size
    if not 0 < width <= MAX_LINEAR:
        raise InvalidValueError(f"a texture has 1 to {MAX_LINEAR} texels, and not {width}")
    _require_memory(address)
    return Texels(Storage.LINEAR, ArrayShape(format, (width, 0, 0)), (address,))


def pitched_texels(address: int, format: Format, width: int, height: int, pitch: int) -> Texels:
    sizes = width, height, pitch
    if not all(sizes) or any(map(int.__gt__, sizes, MAX_PITCHED)):
        raise InvalidValueError(
            f"a texture's width, height and pitch go from 1 to {MAX_PITCHED}, and are {sizes}"
        )
    if pitch % PITCH_ALIGNMENT:
        raise InvalidValueError(
            f"a texture's pitch is a multiple of {PITCH_ALIGNMENT} bytes, and not {pitch}: "
            "allocate with hipMallocPitch"
        )
    _require_memory(address)
    return Texels(Storage.PITCHED, ArrayShape(format, (width, height, 0)), (address,), pitch)


def _require_memory(address: int) -> None:
    """As on a GPU, a texture may be larger than its memory. `anyhip check` finds such reads."""
    if addresses.find(address) is None:
        raise InvalidValueError(f"a texture needs memory that a device can use, not {address:#x}")
    if address % ALIGNMENT:
        raise InvalidValueError(
            f"a texture starts at a multiple of {ALIGNMENT} bytes, and not at {address:#x}"
        )


def viewed(texels: Texels, format: Format, levels: range, layers: range) -> Texels:
    """The texels in another format. Levels and layers past the last are left out."""
    shape = texels.shape
    if format.size != shape.format.size:
        raise InvalidValueError(
            f"the array's texels have {shape.format.size} bytes, and the view's {format.size}"
        )
    planes = shape.slices if shape.flags & STACKED else 1
    if shape.flags & CUBEMAP:
        planes = layers.start + (planes - layers.start) // FACES
    is_ranged = texels.storage is Storage.MIPMAP, bool(shape.flags & STACKED)
    for name, wanted, count, allowed in zip(
        ("levels", "layers"),
        (levels, layers),
        (len(texels.addresses), planes),
        is_ranged,
        strict=True,
    ):
        if not wanted or wanted.start >= count or (wanted.stop > 1 and not allowed):
            raise InvalidValueError(f"the array has no {name} {wanted.start} to {wanted.stop - 1}")
    levels, layers = levels[: len(texels.addresses) - levels.start], layers[: planes - layers.start]
    return texels._replace(view=View(format, levels, layers))


def addressed_in_texels(texels: Texels) -> Texels:
    """Devices take a mipmap's coordinates as normalized, so one level has to pass as an array."""
    if texels.storage is not Storage.MIPMAP or texels.shape.flags & CUBEMAP:
        return texels
    if len(texels.addresses) > 1:
        raise InvalidValueError("a texture of several levels needs normalized coordinates")
    return texels._replace(storage=Storage.ARRAY)


def dimensions(shape: ArrayShape) -> int:
    """How many coordinates an address mode applies to."""
    return sum(map(bool, shape.extent[: 2 if shape.flags & STACKED else 3]))


def can_normalize(texels: Texels) -> bool:
    format = (texels.view or texels.shape).format
    return format.kind is not Channel.FLOAT and format.bits < 32


def _require_sampling(texels: Texels, sampling: Sampling) -> None:
    is_float = (texels.view or texels.shape).format.kind is Channel.FLOAT
    if sampling.linear and not (is_float or (sampling.normalized_values and can_normalize(texels))):
        raise FilterError(
            "linear filtering needs texels that read as floats: use floats, or read integers of "
            "8 or 16 bits normalized"
        )
    if sampling.normalized_values and not can_normalize(texels):
        raise ReadModeError("only integers of 8 or 16 bits can be read normalized")
    if sampling.seamless and not texels.shape.flags & CUBEMAP:
        raise InvalidValueError("only a cubemap can be seamless")


class DeviceObject:
    """A texture, or a surface if it has no `sampling`. Kernels take its `handle`."""

    def __init__(self, device: Device, texels: Texels, sampling: Sampling | None) -> None:
        self.device, self.texels, self.sampling = device, texels, sampling
        textures = device.backend.textures()
        if sampling is not None:
            _require_sampling(texels, sampling)
            self.handle = textures.create_texture(texels, sampling)
        else:
            self.handle = textures.create_surface(texels)
        live_objects(device)[self.handle] = self

    def destroy(self) -> None:
        """It does not wait. Work that has been submitted can still use the handle."""
        live = live_objects(self.device)
        with _lock:
            if live.get(self.handle) is not self:  # A reset, or another thread, came first.
                return
            del live[self.handle]
        end = partial(self.device.backend.textures().destroy, self.handle)
        pending: Clock = {stream: stream.count for stream in self.device.streams()}
        if all_reached(pending):
            end()
        else:
            finalizers.after(pending, end)


@cache
def live_objects(device: Device) -> dict[int, DeviceObject]:
    """A device's textures and surfaces, by handle. A reset destroys them."""
    device.on_reset.append(partial(_destroy_all, device))
    return {}


def _destroy_all(device: Device) -> None:
    for each in list(live_objects(device).values()):
        each.destroy()
