"""Arrays, mipmapped arrays, and copies to and from them."""

from __future__ import annotations

from functools import partial

from anyhip.backend.textures import ArrayShape, Extent, Format
from anyhip.base.commands import Copy
from anyhip.base.errors import InvalidValueError, Status
from anyhip.capi import abi
from anyhip.capi.bridge import handles
from anyhip.capi.convert.copies import (
    Side,
    array_side,
    box_copy,
    linear_copy,
    plane_copy,
)
from anyhip.capi.convert.textures import (
    as_channels,
    as_driver_format,
    driver_format,
    runtime_format,
)
from anyhip.memory.copies.submission import run_now, submit
from anyhip.memory.hip_arrays import HipArray, Mipmap, create_array
from anyhip.runtime import capturing
from anyhip.runtime.capturing import OPEN
from anyhip.runtime.current import enter
from anyhip.runtime.device import Device
from anyhip.runtime.stream import Stream

_watched: set[Device] = set()


# Creating and freeing


def _create(format: Format, extent: Extent, flags: int) -> HipArray:
    return create_array(_allocating_device(), ArrayShape(format, extent, flags))


def _driver_format(given: abi.HIP_ARRAY_DESCRIPTOR | abi.HIP_ARRAY3D_DESCRIPTOR) -> Format:
    return driver_format(given.Format, given.NumChannels)


def _allocating_device() -> Device:
    if OPEN:
        capturing.guard_unsafe("hipMallocArray")
    device = enter().device
    if device not in _watched:
        _watched.add(device)
        device.on_reset.append(partial(_forget_all, device))
    return device


def _forget_all(device: Device) -> None:
    for registry in (handles.arrays, handles.mipmaps):
        for each in registry.objects():
            if each.device is device:
                registry.remove(each)


def hipMallocArray(
    given: abi.hipChannelFormatDesc, width: int, height: int, flags: int
) -> HipArray:
    return _create(runtime_format(given), (width, height, 0), flags)


def hipMalloc3DArray(
    given: abi.hipChannelFormatDesc, extent: abi.hipExtent, flags: int
) -> HipArray:
    return _create(runtime_format(given), (extent.width, extent.height, extent.depth), flags)


def hipArrayCreate(given: abi.HIP_ARRAY_DESCRIPTOR) -> HipArray:
    return _create(_driver_format(given), (given.Width, given.Height, 0), abi.hipArrayDefault)


def hipArray3DCreate(given: abi.HIP_ARRAY3D_DESCRIPTOR) -> HipArray:
    return _create(_driver_format(given), (given.Width, given.Height, given.Depth), given.Flags)


def hipFreeArray(array: HipArray) -> None:
    if array.is_level:
        raise InvalidValueError("a level is freed with its mipmapped array")
    _forget(array)
    array.free()


def _forget(target: HipArray | Mipmap) -> None:
    if OPEN:
        capturing.guard_unsafe("hipFreeArray")
    if not (handles.arrays.remove(target) or handles.mipmaps.remove(target)):
        raise InvalidValueError("the array is already free", Status.hipErrorContextIsDestroyed)


def hipMallocMipmappedArray(
    given: abi.hipChannelFormatDesc, extent: abi.hipExtent, levels: int, flags: int
) -> Mipmap:
    return _mipmap(
        runtime_format(given), (extent.width, extent.height, extent.depth), levels, flags
    )


def hipMipmappedArrayCreate(given: abi.HIP_ARRAY3D_DESCRIPTOR, levels: int) -> Mipmap:
    extent = given.Width, given.Height, given.Depth
    return _mipmap(_driver_format(given), extent, levels, given.Flags)


def _mipmap(format: Format, extent: Extent, levels: int, flags: int) -> Mipmap:
    return Mipmap(_allocating_device(), ArrayShape(format, extent, flags), levels)


def hipFreeMipmappedArray(mipmap: Mipmap) -> None:
    _forget(mipmap)
    for level in mipmap.levels:
        handles.arrays.remove(level)
    mipmap.free()


def hipGetMipmappedArrayLevel(mipmap: Mipmap, level: int) -> HipArray:
    return mipmap.level(level)


# Queries


def hipGetChannelDesc(array: HipArray) -> abi.hipChannelFormatDesc:
    return as_channels(array.shape.format)


def hipArrayGetInfo(array: HipArray) -> tuple[abi.hipChannelFormatDesc, abi.hipExtent, int]:
    width, height, depth = array.shape.extent
    extent = abi.hipExtent(width=width, height=height, depth=depth)
    return hipGetChannelDesc(array), extent, array.shape.flags


def hipArrayGetDescriptor(array: HipArray) -> abi.HIP_ARRAY_DESCRIPTOR:
    return abi.HIP_ARRAY_DESCRIPTOR(**_description(array))


def hipArray3DGetDescriptor(array: HipArray) -> abi.HIP_ARRAY3D_DESCRIPTOR:
    return abi.HIP_ARRAY3D_DESCRIPTOR(
        Depth=array.shape.extent[2], Flags=array.shape.flags, **_description(array)
    )


def _description(array: HipArray) -> dict[str, int]:
    (width, height, _), (name, channels) = array.shape.extent, as_driver_format(array.shape.format)
    return {"Width": width, "Height": height, "Format": name, "NumChannels": channels}


# Copies within the first row. Offsets are in bytes.


def _row_copy(target: Side, source: Side, size: int) -> Copy:
    return box_copy(target, source, (size, 1, 1))


def _at(array: HipArray, x: int, y: int = 0) -> Side:
    return array_side(array, (x, y, 0))


def hipMemcpyAtoH(target: int, array: HipArray, offset: int, size: int, stream: Stream) -> None:
    run_now(stream, _row_copy(Side(target, 0), _at(array, offset), size))


def hipMemcpyAtoHAsync(
    target: int, array: HipArray, offset: int, size: int, stream: Stream
) -> None:
    submit(stream, _row_copy(Side(target, 0), _at(array, offset), size))


def hipMemcpyHtoA(array: HipArray, offset: int, source: int, size: int, stream: Stream) -> None:
    run_now(stream, _row_copy(_at(array, offset), Side(source, 0), size))


def hipMemcpyHtoAAsync(
    array: HipArray, offset: int, source: int, size: int, stream: Stream
) -> None:
    submit(stream, _row_copy(_at(array, offset), Side(source, 0), size))


def hipMemcpyAtoA(
    target: HipArray, target_x: int, source: HipArray, source_x: int, size: int, stream: Stream
) -> None:
    run_now(stream, _row_copy(_at(target, target_x), _at(source, source_x), size))


# Copies that run on from row to row


def _address(array: HipArray, x: int, y: int) -> int:
    if x >= array.shape.pitch or y >= array.shape.rows:
        raise InvalidValueError(f"byte {x} of row {y} is outside the array")
    return array.address + y * array.shape.pitch + x


def hipMemcpyToArray(
    array: HipArray, x: int, y: int, source: int, size: int, kind: int, stream: Stream
) -> None:
    run_now(stream, linear_copy(_address(array, x, y), source, size, kind))


def hipMemcpyFromArray(
    target: int, array: HipArray, x: int, y: int, size: int, kind: int, stream: Stream
) -> None:
    run_now(stream, linear_copy(target, _address(array, x, y), size, kind))


# Copies of rectangles


# fmt: off
def hipMemcpy2DToArray(
    array: HipArray, x: int, y: int, source: int, pitch: int, width: int, height: int, kind: int,
    stream: Stream,
) -> None:
    run_now(stream, plane_copy(_at(array, x, y), Side(source, pitch), width, height, kind))


def hipMemcpy2DToArrayAsync(
    array: HipArray, x: int, y: int, source: int, pitch: int, width: int, height: int, kind: int,
    stream: Stream,
) -> None:
    submit(stream, plane_copy(_at(array, x, y), Side(source, pitch), width, height, kind))


def hipMemcpy2DFromArray(
    target: int, pitch: int, array: HipArray, x: int, y: int, width: int, height: int, kind: int,
    stream: Stream,
) -> None:
    run_now(stream, plane_copy(Side(target, pitch), _at(array, x, y), width, height, kind))


def hipMemcpy2DFromArrayAsync(
    target: int, pitch: int, array: HipArray, x: int, y: int, width: int, height: int, kind: int,
    stream: Stream,
) -> None:
    submit(stream, plane_copy(Side(target, pitch), _at(array, x, y), width, height, kind))


def hipMemcpy2DArrayToArray(
    target: HipArray, target_x: int, target_y: int, source: HipArray, source_x: int, source_y: int,
    width: int, height: int, kind: int, stream: Stream,
) -> None:
    sides = _at(target, target_x, target_y), _at(source, source_x, source_y)
    run_now(stream, plane_copy(*sides, width, height, kind))
# fmt: on


hipArrayDestroy = hipFreeArray
hipMipmappedArrayDestroy = hipFreeMipmappedArray
hipMipmappedArrayGetLevel = hipGetMipmappedArrayLevel
hipMemcpyAtoD = hipMemcpyAtoH
hipMemcpyDtoA = hipMemcpyHtoA
