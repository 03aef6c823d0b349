"""The driver's arrays, textures and surfaces."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from cuda.bindings import driver as cu

from anyhip.backend.cuda import array_addresses
from anyhip.backend.cuda.array_addresses import NativeArray
from anyhip.backend.cuda.gpu import Gpu
from anyhip.backend.textures import (
    DRIVER_FORMATS,
    VIEW_FORMATS,
    ArrayShape,
    Format,
    Sampling,
    Storage,
    Texels,
)


class CudaTextures:
    has_own_arrays = True

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._mipmaps: dict[int, Any] = {}  # By the address of level 0.
        self._endings: dict[int, Callable[[], None]] = {}  # By a texture's or surface's handle.

    def create_array(self, shape: ArrayShape, levels: int) -> list[int]:
        call, wanted = self._gpu.call, cu.CUDA_ARRAY3D_DESCRIPTOR()
        wanted.Width, wanted.Height, wanted.Depth = shape.extent
        wanted.Format, wanted.NumChannels = _format(shape.format)
        wanted.Flags = shape.flags
        if not levels:
            return [array_addresses.add(NativeArray(int(call(cu.cuArray3DCreate, wanted)), shape))]
        mipmap = call(cu.cuMipmappedArrayCreate, wanted, levels)
        try:
            handles = [int(call(cu.cuMipmappedArrayGetLevel, mipmap, n)) for n in range(levels)]
        except BaseException:
            self._gpu.dispose(cu.cuMipmappedArrayDestroy, mipmap)
            raise
        addresses = [
            array_addresses.add(NativeArray(handle, shape.level(number)))
            for number, handle in enumerate(handles)
        ]
        self._mipmaps[addresses[0]] = mipmap
        return addresses

    def destroy_array(self, addresses: list[int]) -> None:
        arrays = [array_addresses.remove(address) for address in addresses]
        if addresses[0] in self._mipmaps:
            self._gpu.dispose(cu.cuMipmappedArrayDestroy, self._mipmaps.pop(addresses[0]))
        else:
            self._gpu.dispose(cu.cuArrayDestroy, arrays[0].handle)

    def create_texture(self, texels: Texels, sampling: Sampling) -> int:
        descriptors = self._resource(texels), _sampling(sampling), _view(texels)
        handle = int(self._gpu.call(cu.cuTexObjectCreate, *descriptors))
        self._endings[handle] = partial(self._gpu.dispose, cu.cuTexObjectDestroy, handle)
        return handle

    def create_surface(self, texels: Texels) -> int:
        handle = int(self._gpu.call(cu.cuSurfObjectCreate, self._resource(texels)))
        self._endings[handle] = partial(self._gpu.dispose, cu.cuSurfObjectDestroy, handle)
        return handle

    def destroy(self, handle: int) -> None:
        self._endings.pop(handle)()

    def _resource(self, texels: Texels) -> object:
        made, shape, address = cu.CUDA_RESOURCE_DESC(), texels.shape, texels.addresses[0]
        made.resType = cu.CUresourcetype(int(texels.storage))
        if texels.storage is Storage.ARRAY:
            made.res.array.hArray = cu.CUarray(array_addresses.find(address)[0].handle)
        elif texels.storage is Storage.MIPMAP:
            made.res.mipmap.hMipmappedArray = self._mipmaps[address]
        elif texels.storage is Storage.LINEAR:
            linear = made.res.linear
            linear.devPtr, linear.sizeInBytes = address, shape.size
            linear.format, linear.numChannels = _format(shape.format)
        else:
            pitched = made.res.pitch2D
            pitched.devPtr, pitched.pitchInBytes = address, texels.pitch
            pitched.width, pitched.height, _ = shape.extent
            pitched.format, pitched.numChannels = _format(shape.format)
        return made


def _format(format: Format) -> tuple[object, int]:
    return cu.CUarray_format(DRIVER_FORMATS[format.kind, format.bits]), format.channels


def _sampling(sampling: Sampling) -> object:
    made = cu.CUDA_TEXTURE_DESC()
    made.addressMode = [cu.CUaddress_mode(int(mode)) for mode in sampling.address_modes]
    made.filterMode = cu.CUfilter_mode(int(sampling.linear))
    made.flags = (
        cu.CU_TRSF_READ_AS_INTEGER * (not sampling.normalized_values)
        | cu.CU_TRSF_NORMALIZED_COORDINATES * sampling.normalized_coordinates
        | cu.CU_TRSF_SRGB * sampling.srgb
        | cu.CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION * sampling.exact_levels
        | cu.CU_TRSF_SEAMLESS_CUBEMAP * sampling.seamless
    )
    made.maxAnisotropy = sampling.anisotropy
    made.mipmapFilterMode = cu.CUfilter_mode(int(sampling.linear_levels))
    made.mipmapLevelBias = sampling.level_bias
    made.minMipmapLevelClamp, made.maxMipmapLevelClamp = sampling.level_range
    made.borderColor = [float(colour) for colour in sampling.border]
    return made


def _view(texels: Texels) -> object:
    if (view := texels.view) is None:
        return None
    made = cu.CUDA_RESOURCE_VIEW_DESC()
    made.format = cu.CUresourceViewFormat(VIEW_FORMATS.index(view.format) + 1)
    made.width, made.height, made.depth = texels.shape.extent
    made.firstMipmapLevel, made.lastMipmapLevel = view.levels[0], view.levels[-1]
    made.firstLayer, made.lastLayer = view.layers[0], view.layers[-1]
    return made
