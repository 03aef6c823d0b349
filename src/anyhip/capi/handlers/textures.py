"""Texture and surface objects."""

from __future__ import annotations

from typing import Any

from anyhip.backend.textures import AddressMode, Sampling, Storage, Texels
from anyhip.base.errors import InvalidValueError
from anyhip.capi import abi
from anyhip.capi.convert import textures as convert
from anyhip.capi.convert.textures import AnyView, Source
from anyhip.memory import textures
from anyhip.memory.textures import DeviceObject
from anyhip.runtime import process
from anyhip.runtime.current import enter

AnyResource = abi.hipResourceDesc | abi.HIP_RESOURCE_DESC
AnyTextureDesc = abi.hipTextureDesc | abi.HIP_TEXTURE_DESC


class Described(DeviceObject):
    """A texture or a surface, with the descriptions that it was made from."""

    def __init__(
        self,
        source: Source,
        view: AnyView | None,
        asked: Sampling | None,
        used: Sampling | None,
        texels: Texels | None = None,
    ) -> None:
        self.source, self.asked = source, asked
        self.view = abi.hipResourceViewDesc() if view is None else view.copy()
        device = enter().device
        if source.holder is not None and source.holder.device is not device:
            raise InvalidValueError(f"the array is on {source.holder.device!r}, not {device!r}")
        super().__init__(device, texels or convert.with_view(source, view), used)


def find(handle: int, is_texture: bool) -> Described:
    """Two GPUs may give out the same handle, so the current device's comes first."""
    for device in enter().device, *process.devices():
        found = textures.live_objects(device).get(handle)
        if isinstance(found, Described) and (found.asked is not None) == is_texture:
            return found
    raise InvalidValueError(f"{handle:#x} is not a live {'texture' if is_texture else 'surface'}")


def create_texture(source: Source, given: AnyTextureDesc, view: AnyView | None = None) -> Described:
    """As AMD's runtime does, it overlooks the settings that do not apply to these texels."""
    texels = convert.with_view(source, view)
    rank = textures.dimensions(texels.shape)
    asked = convert.sampling(given, rank)
    used = asked._replace(
        address_modes=asked.address_modes[:rank] + (AddressMode.CLAMP,) * (3 - rank),
        normalized_values=asked.normalized_values and textures.can_normalize(texels),
    )
    if not used.normalized_coordinates:
        texels = textures.addressed_in_texels(texels)
    return Described(source, view, asked, used, texels)


def hipCreateTextureObject(
    resource: AnyResource, given: AnyTextureDesc, view: AnyView | None
) -> int:
    return create_texture(convert.source(resource), given, view).handle


def hipDestroyTextureObject(handle: int) -> None:
    if handle:
        find(handle, True).destroy()


def hipGetTextureObjectResourceDesc(handle: int) -> Any:
    return convert.as_resource(find(handle, True).source, is_driver=False)


def hipTexObjectGetResourceDesc(handle: int) -> Any:
    return convert.as_resource(find(handle, True).source, is_driver=True)


def hipGetTextureObjectResourceViewDesc(handle: int) -> abi.hipResourceViewDesc:
    return abi.hipResourceViewDesc.of(find(handle, True).view)


def hipTexObjectGetResourceViewDesc(handle: int) -> abi.HIP_RESOURCE_VIEW_DESC:
    return abi.HIP_RESOURCE_VIEW_DESC.of(find(handle, True).view)


def hipGetTextureObjectTextureDesc(handle: int) -> Any:
    return convert.as_texture_desc(sampling_of(handle), is_driver=False)


def hipTexObjectGetTextureDesc(handle: int) -> Any:
    return convert.as_texture_desc(sampling_of(handle), is_driver=True)


def sampling_of(handle: int) -> Sampling:
    return find(handle, True).asked or Sampling()


def hipCreateSurfaceObject(resource: AnyResource) -> int:
    if resource.resType != Storage.ARRAY:
        raise InvalidValueError("a surface is made of an array")
    return Described(convert.source(resource), None, None, None).handle


def hipDestroySurfaceObject(handle: int) -> None:
    if handle:
        find(handle, False).destroy()


hipTexObjectCreate = hipCreateTextureObject
hipTexObjectDestroy = hipDestroyTextureObject
