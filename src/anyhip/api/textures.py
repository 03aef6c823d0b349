"""Textures."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Literal

from numpy.typing import ArrayLike

from anyhip.api.arrays import Array, array, asarray
from anyhip.api.devices import Device
from anyhip.api.streams import Stream, resolve
from anyhip.backend.textures import AddressMode, ArrayShape, Channel, Sampling, Texels
from anyhip.base.clock import Clock, Resource
from anyhip.base.commands import Copy
from anyhip.base.errors import ArgumentError, InvalidValueError
from anyhip.memory import hip_arrays, textures
from anyhip.memory.copies.submission import submit
from anyhip.memory.hip_arrays import HipArray
from anyhip.memory.textures import DeviceObject
from anyhip.runtime import capturing, finalizers
from anyhip.runtime.device import Device as CoreDevice

Address = Literal["wrap", "clamp", "mirror", "border"]
_CHANNELS = {"i": Channel.SIGNED, "u": Channel.UNSIGNED, "f": Channel.FLOAT}


class Texture:
    """A copy of an array that kernels sample. Pass it for a `hipTextureObject_t`.

    The array's axes are depth, height and width, of which the first two may be lacking. With more
    than one channel, a last axis holds the channels. With `copy=False` the texture reads the array
    itself: one of one dimension by `tex1Dfetch`, and one of two by `tex2D`.
    """

    def __init__(
        self,
        data: Array | ArrayLike,
        *,
        channels: int = 1,
        filter: Literal["point", "linear"] = "point",
        address: Address | Sequence[Address] = "clamp",
        border: Sequence[float] = (0, 0, 0, 0),
        normalized_coordinates: bool = False,
        normalized_values: bool = False,
        copy: bool = True,
        stream: Stream | None = None,
    ) -> None:
        core = resolve(stream)
        if capturing.OPEN:
            capturing.guard_unsafe("making a Texture")
        finalizers.drain_finished()
        if filter not in ("point", "linear"):
            raise InvalidValueError(f"a filter is 'point' or 'linear', not {filter!r}")
        if len(border) > 4:
            raise InvalidValueError(f"a border has up to 4 channels, not {len(border)}")
        source = array(data, stream=stream) if copy else asarray(data)
        shape = _shape(source, channels)
        sampling = Sampling(
            _address_modes(address, textures.dimensions(shape), normalized_coordinates),
            filter == "linear",
            bool(normalized_coordinates),
            bool(normalized_values),
            border=(*map(float, border), 0, 0, 0, 0)[:4],
        )
        self.shape, self.dtype = source.shape, source.dtype
        self._viewed = None if copy else source
        self._parts = parts = _Parts()
        device = source.buffer._device
        if copy:
            parts.array = hip_arrays.create_array(device, shape)
        texels = parts.array.texels() if parts.array else _in_place(source, shape)
        parts.object = self._object = DeviceObject(device, texels, sampling)
        if copy:
            resources = [parts, source.buffer.resource]
            submit(core, Copy(texels.addresses[0], source.address, shape.size, resources=resources))

    def __repr__(self) -> str:
        return f"<Texture {self.dtype} {self.shape} on device {self.device.ordinal}>"

    @property
    def device(self) -> Device:
        return Device(self._object.device.ordinal)

    @property
    def handle(self) -> int:
        """What a kernel gets. Keep the texture alive for as long as work uses a bare handle."""
        return self._object.handle

    def _use(self, device: CoreDevice, resources: list[Resource]) -> int:
        """The handle, for a command on this device."""
        if device is not self._object.device:
            raise InvalidValueError(
                f"{self!r} cannot be used by a kernel on device {device.ordinal}"
            )
        if self._viewed is not None:
            resources.append(self._viewed.buffer.resource)
        resources.append(self._parts)
        return self.handle


class _Parts(Resource):
    """They end once the texture, and every command and graph that uses it, has gone."""

    _defer = staticmethod(finalizers.defer)

    def __init__(self) -> None:
        Resource.__init__(self)
        self.array: HipArray | None = None
        self.object: DeviceObject | None = None

    def __del__(self) -> None:
        self._defer(partial(self._end, self.uses(), self.object, self.array))

    @staticmethod
    def _end(uses: Clock, texture: DeviceObject | None, memory: HipArray | None) -> None:
        if texture is not None:
            texture.destroy()
        if memory is not None:
            finalizers.after(uses, memory.release)


def _shape(source: Array, channels: int) -> ArrayShape:
    kind, bits, sizes = source.dtype.kind, 8 * source.dtype.itemsize, source.shape
    if kind not in _CHANNELS or bits > 32:
        raise ArgumentError(
            f"a texture holds float16, float32 or integers of up to 32 bits, not {source.dtype}"
        )
    if channels not in (1, 2, 4) or (channels > 1 and sizes[-1:] != (channels,)):
        raise InvalidValueError(
            f"a texel has 1, 2 or 4 channels, along the last axis: not {channels} in shape {sizes}"
        )
    sizes = sizes[:-1] if channels > 1 else sizes
    if not 1 <= len(sizes) <= 3 or not all(sizes):
        raise InvalidValueError(f"a texture has 1 to 3 dimensions, none of them empty: not {sizes}")
    width, height, depth = (*reversed(sizes), 0, 0)[:3]
    format = hip_arrays.make_format(_CHANNELS[kind], [bits] * channels)
    return ArrayShape(format, (width, height, depth))


def _address_modes(
    given: str | Sequence[str], count: int, normalized: bool
) -> tuple[AddressMode, ...]:
    names = [given] * count if isinstance(given, str) else list(given)
    allowed = ("clamp", "border", "wrap", "mirror")[: 4 if normalized else 2]
    if len(names) != count or any(name not in allowed for name in names):
        raise InvalidValueError(
            f"address is 'clamp', 'border' or, with normalized_coordinates, 'wrap' or 'mirror'; "
            f"or one for each of the {count} coordinates. It is not {given!r}"
        )
    return tuple(AddressMode[name.upper()] for name in [*names, "clamp", "clamp"][:3])


def _in_place(source: Array, shape: ArrayShape) -> Texels:
    width, height, depth = shape.extent
    if depth:
        raise InvalidValueError("a texture of three dimensions must be a copy")
    if height:
        return textures.pitched_texels(source.address, shape.format, width, height, shape.pitch)
    return textures.linear_texels(source.address, shape.format, shape.size)
