"""Texture and surface objects, where CUDA is stricter or more lenient than HIP."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from anyhip.backend.textures import Storage
from anyhip.base.errors import InvalidValueError
from anyhip.capi import abi, cuda_abi as cu
from anyhip.capi.convert import textures as convert
from anyhip.capi.convert.textures import AnyView
from anyhip.capi.handlers import textures as hip
from anyhip.capi.handlers.cuda.arrays import runtime_codes
from anyhip.capi.handlers.textures import AnyResource, AnyTextureDesc, Described
from anyhip.memory import textures
from anyhip.memory.textures import ReadModeError


def cuTexObjectCreate(resource: AnyResource, given: AnyTextureDesc, view: AnyView | None) -> int:
    if resource.resType == Storage.LINEAR and not resource.res.linear.sizeInBytes:
        resource = resource.copy()
        resource.res.linear.sizeInBytes = 16  # An empty texture is allowed.
    source = convert.source(resource)
    view = None if source.holder is None else view
    extent = source.texels.shape.extent
    if view is not None and (not view.format or (view.width, view.height, view.depth) != extent):
        raise InvalidValueError(f"a view needs a format, and the array's extent of {extent}")
    used = asked = convert.sampling(given, textures.dimensions(source.texels.shape))
    # The driver's flags ask for normalized values by default. The runtime passes on a wish for
    # integers only if the array's own format has small ones.
    is_driver = isinstance(given, abi.HIP_TEXTURE_DESC)
    if is_driver or not (textures.can_normalize(source.texels) or asked.normalized_values):
        wanted = asked.normalized_values or not is_driver
        used = asked._replace(
            normalized_values=wanted and textures.can_normalize(convert.with_view(source, view))
        )
    elif not (textures.can_normalize(source.texels) or asked.linear):
        raise ReadModeError("only an array of integers of 8 or 16 bits can be read normalized")
    return Described(source, view, asked, used).handle


cudaCreateTextureObject = runtime_codes(cuTexObjectCreate)


def cudaDestroyTextureObject(handle: int) -> None:
    with suppress(InvalidValueError):
        hip.hipDestroyTextureObject(handle)


def cudaDestroySurfaceObject(handle: int) -> None:
    with suppress(InvalidValueError):
        hip.hipDestroySurfaceObject(handle)


def cudaGetTextureObjectTextureDesc(handle: int) -> cu.cudaTextureDesc:
    made, asked = (
        cu.cudaTextureDesc.of(hip.hipGetTextureObjectTextureDesc(handle)),
        hip.sampling_of(handle),
    )
    made.disableTrilinearOptimization, made.seamlessCubemap = asked.exact_levels, asked.seamless
    return made


def cudaGetSurfaceObjectResourceDesc(handle: int) -> Any:
    return convert.as_resource(hip.find(handle, False).source, is_driver=False)


def cuSurfObjectGetResourceDesc(handle: int) -> Any:
    return convert.as_resource(hip.find(handle, False).source, is_driver=True)


cuSurfObjectCreate = hip.hipCreateSurfaceObject
