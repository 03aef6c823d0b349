"""The runtime's and the driver's descriptions of formats, texels and sampling, in and out."""

from __future__ import annotations

from typing import Any, NamedTuple

from anyhip.backend.textures import (
    DRIVER_CHANNELS,
    DRIVER_FORMATS,
    VIEW_FORMATS,
    AddressMode,
    Format,
    Sampling,
    Storage,
    Texels,
)
from anyhip.base.errors import InvalidValueError, NotSupportedError, Status
from anyhip.capi import abi
from anyhip.capi.bridge import handles
from anyhip.memory import textures
from anyhip.memory.hip_arrays import HipArray, Mipmap, make_format

AnyView = abi.hipResourceViewDesc | abi.HIP_RESOURCE_VIEW_DESC
_EXACT_LEVELS, _SEAMLESS = 0x20, 0x40  # Flags that only CUDA's driver has.


class Source(NamedTuple):
    """Texels, and the array or mipmap that holds them, if any."""

    texels: Texels
    holder: HipArray | Mipmap | None = None


# Formats


def runtime_format(given: abi.hipChannelFormatDesc) -> Format:
    if abi.hipChannelFormatKindNone < given.f < 32:
        raise NotSupportedError("normalized, planar and compressed channel kinds are not supported")
    return make_format(given.f, [given.x, given.y, given.z, given.w])


def driver_format(number: int, channels: int) -> Format:
    if number not in DRIVER_CHANNELS or channels not in (1, 2, 4):
        raise InvalidValueError(f"{channels} channels of {number} are no format")
    return Format(*DRIVER_CHANNELS[number], channels)


def as_channels(format: Format) -> abi.hipChannelFormatDesc:
    bits = dict.fromkeys("xyzw"[: format.channels], format.bits)
    return abi.hipChannelFormatDesc(f=format.kind, **bits)


def as_driver_format(format: Format) -> tuple[int, int]:
    return DRIVER_FORMATS[format.kind, format.bits], format.channels


# Texels


def source(given: abi.hipResourceDesc | abi.HIP_RESOURCE_DESC) -> Source:
    is_driver = isinstance(given, abi.HIP_RESOURCE_DESC)
    if given.resType not in list(Storage) or (
        isinstance(given, abi.HIP_RESOURCE_DESC) and given.flags
    ):
        raise InvalidValueError(f"{given.resType} is no type of resource, or it has flags")
    if given.resType == Storage.ARRAY:
        handle = getattr(given.res.array, "hArray" if is_driver else "array")
        return held(handles.arrays.get(handle, Status.hipErrorInvalidHandle))
    if given.resType == Storage.MIPMAP:
        handle = getattr(given.res.mipmap, "hMipmappedArray" if is_driver else "mipmap")
        return held(handles.mipmaps.get(handle, Status.hipErrorInvalidHandle))
    memory: Any = given.res.linear if given.resType == Storage.LINEAR else given.res.pitch2D
    if is_driver:
        format = driver_format(memory.format, memory.numChannels)
    else:
        format = runtime_format(memory.desc)
    if given.resType == Storage.LINEAR:
        return Source(textures.linear_texels(memory.devPtr, format, memory.sizeInBytes))
    sizes = memory.width, memory.height, memory.pitchInBytes
    return Source(textures.pitched_texels(memory.devPtr, format, *sizes))


def held(holder: HipArray | Mipmap) -> Source:
    return Source(holder.texels(), holder)


def as_resource(source: Source, is_driver: bool) -> Any:
    (storage, shape, addresses, pitch, _), holder = source
    made = (abi.HIP_RESOURCE_DESC if is_driver else abi.hipResourceDesc)(resType=storage)
    if storage is Storage.ARRAY:
        handle = handles.arrays.existing(holder)
        setattr(made.res.array, "hArray" if is_driver else "array", handle)
    elif storage is Storage.MIPMAP:
        handle = handles.mipmaps.existing(holder)
        setattr(made.res.mipmap, "hMipmappedArray" if is_driver else "mipmap", handle)
    else:
        memory: Any = made.res.linear if storage is Storage.LINEAR else made.res.pitch2D
        memory.devPtr = addresses[0]
        if is_driver:
            memory.format, memory.numChannels = as_driver_format(shape.format)
        else:
            memory.desc = as_channels(shape.format)
        if storage is Storage.LINEAR:
            memory.sizeInBytes = shape.size
        else:
            memory.width, memory.height, memory.pitchInBytes = *shape.extent[:2], pitch
    return made


def with_view(source: Source, view: AnyView | None) -> Texels:
    texels = source.texels
    if view is None:
        return texels
    if source.holder is None:
        raise InvalidValueError("only an array or a mipmapped array can have a view")
    if not 0 <= view.format <= abi.hipResViewFormatUnsignedBlockCompressed7:
        raise InvalidValueError(f"{view.format} is no format of a view")
    if view.format > len(VIEW_FORMATS):
        raise NotSupportedError("block-compressed textures are not supported")
    format = VIEW_FORMATS[view.format - 1] if view.format else texels.shape.format
    levels = range(view.firstMipmapLevel, view.lastMipmapLevel + 1)
    return textures.viewed(texels, format, levels, range(view.firstLayer, view.lastLayer + 1))


# Sampling


def sampling(given: abi.hipTextureDesc | abi.HIP_TEXTURE_DESC, dimensions: int) -> Sampling:
    """Only the address modes of so many dimensions must be valid."""
    modes = given.addressMode
    if any(mode not in list(AddressMode) for mode in modes[:dimensions]):
        raise InvalidValueError(f"{modes[:dimensions]} are not all address modes")
    if not {given.filterMode, given.mipmapFilterMode} <= {0, 1}:
        raise InvalidValueError("a filter mode is neither point nor linear")
    if isinstance(given, abi.HIP_TEXTURE_DESC):
        flags = given.flags
    else:
        flags = runtime_flags(given.readMode, given.normalizedCoords, given.sRGB)
        flags |= _EXACT_LEVELS * bool(getattr(given, "disableTrilinearOptimization", 0))
        flags |= _SEAMLESS * bool(getattr(given, "seamlessCubemap", 0))
    return Sampling(
        address_modes=tuple(AddressMode(mode & 3) for mode in modes),
        linear=bool(given.filterMode),
        normalized_coordinates=bool(flags & abi.HIP_TRSF_NORMALIZED_COORDINATES),
        normalized_values=not flags & abi.HIP_TRSF_READ_AS_INTEGER,
        srgb=bool(flags & abi.HIP_TRSF_SRGB),
        border=given.borderColor,
        linear_levels=bool(given.mipmapFilterMode),
        exact_levels=bool(flags & _EXACT_LEVELS),
        level_bias=given.mipmapLevelBias,
        level_range=(given.minMipmapLevelClamp, given.maxMipmapLevelClamp),
        anisotropy=given.maxAnisotropy,
        seamless=bool(flags & _SEAMLESS),
    )


def runtime_flags(read_mode: int, normalized: int, srgb: int) -> int:
    """The driver's flags for these fields of the runtime's."""
    return (
        abi.HIP_TRSF_READ_AS_INTEGER * (read_mode != abi.hipReadModeNormalizedFloat)
        | abi.HIP_TRSF_NORMALIZED_COORDINATES * bool(normalized)
        | abi.HIP_TRSF_SRGB * bool(srgb)
    )


def as_texture_desc(asked: Sampling, is_driver: bool) -> Any:
    shared = {
        "addressMode": asked.address_modes,
        "filterMode": asked.linear,
        "borderColor": asked.border,
        "maxAnisotropy": asked.anisotropy,
        "mipmapFilterMode": asked.linear_levels,
        "mipmapLevelBias": asked.level_bias,
        "minMipmapLevelClamp": asked.level_range[0],
        "maxMipmapLevelClamp": asked.level_range[1],
    }
    values = asked.normalized_values, asked.normalized_coordinates, asked.srgb
    if is_driver:
        flags = _EXACT_LEVELS * asked.exact_levels | _SEAMLESS * asked.seamless
        return abi.HIP_TEXTURE_DESC(flags=flags | runtime_flags(*values), **shared)
    fields = zip(("readMode", "normalizedCoords", "sRGB"), values, strict=True)
    return abi.hipTextureDesc(**dict(fields), **shared)
