"""The C API's many descriptions of a copy or a memset, each turned into one checked command."""

from __future__ import annotations

from typing import Any, NamedTuple

from anyhip.base.commands import Copy, Fill
from anyhip.base.errors import InvalidValueError, Status
from anyhip.capi import abi, binaries
from anyhip.capi.bridge import handles
from anyhip.memory.copies import checks
from anyhip.memory.hip_arrays import HipArray
from anyhip.runtime.device import Device
from anyhip.space import addresses

_MAX_PITCH = (1 << 31) - 1
_HOST_SOURCE = abi.hipMemcpyHostToHost, abi.hipMemcpyHostToDevice
_HOST_TARGET = abi.hipMemcpyHostToHost, abi.hipMemcpyDeviceToHost
_KINDS = frozenset([*range(abi.hipMemcpyDefault + 1), abi.hipMemcpyDeviceToDeviceNoCU])

Triple = tuple[int, int, int]


class Side(NamedTuple):
    """Where a box starts, and how its rows and slices are laid out."""

    address: int
    pitch: int
    rows: int = 0  # In each slice. 0 means as many as the box needs.
    origin: Triple = (0, 0, 0)  # The first is in bytes.
    slices: int = 0  # Only an array has a number of them.


def array_side(array: HipArray, origin: Triple) -> Side:
    return Side(array.address, array.shape.pitch, array.shape.rows, origin, array.shape.slices)


def require_kind(kind: int) -> None:
    """Where the pointers live decides the direction, so a kind need only be defined (COPY-1)."""
    if kind not in _KINDS:
        raise InvalidValueError(f"{kind} is not a copy kind", Status.hipErrorInvalidMemcpyDirection)


def _require_pitches(width: int, *sides: Side) -> None:
    for side in sides:
        if side.pitch < width and not side.slices:
            raise InvalidValueError(
                f"a pitch of {side.pitch} is less than the width of {width} bytes",
                Status.hipErrorInvalidPitchValue,
            )


def linear_copy(target: int, source: int, size: int, kind: int = abi.hipMemcpyDefault) -> Copy:
    require_kind(kind)
    return checks.make_linear_copy(target, source, size)


def plane_copy(target: Side, source: Side, width: int, height: int, kind: int) -> Copy:
    require_kind(kind)
    if height:
        _require_pitches(width, target, source)
    return box_copy(target, source, (width, height, 1))


def box_copy(target: Side, source: Side, extent: Triple) -> Copy:
    """A copy of a box whose width is in bytes."""
    if not all(extent):
        return Copy(target.address, source.address, 0)
    target_address, target_pitches = _locate("target", target, extent)
    source_address, source_pitches = _locate("source", source, extent)
    return checks.make_copy(target_address, source_address, *extent, target_pitches, source_pitches)


def _locate(name: str, side: Side, extent: Triple) -> tuple[int, checks.Pitches]:
    (x, y, z), (width, height, depth) = side.origin, extent
    pitch = side.pitch or (x + width if y + height == z + depth == 1 else 0)
    rows = side.rows or y + height
    if not side.address:
        raise InvalidValueError(f"the {name} is null")
    if side.pitch >= _MAX_PITCH:
        raise InvalidValueError(f"the {name}'s pitch of {pitch} is not below {_MAX_PITCH}")
    steps_over_slices = side.slices or z + depth > 1
    if (
        x + width > pitch
        or (steps_over_slices and y + height > rows)
        or 0 < side.slices < z + depth
    ):
        raise InvalidValueError(f"a box of {extent} at {side.origin} does not fit the {name}")
    offset = (z * rows + y) * pitch + x
    base = addresses.find(side.address)
    if (side.address + offset) >> 64 or (base is not None and offset >= base.extent(side.address)):
        raise InvalidValueError(f"the position {side.origin} lies outside the {name}")
    return side.address + offset, (pitch, rows * pitch if depth > 1 else 0)


def copy_3d(given: abi.hipMemcpy3DParms) -> Copy:
    """Widths and positions count elements where an array is involved, and else bytes."""
    require_kind(given.kind)
    target, target_element = _runtime_side("target", given.dstArray, given.dstPtr, given.dstPos)
    source, source_element = _runtime_side("source", given.srcArray, given.srcPtr, given.srcPos)
    if target_element and source_element and target_element != source_element:
        raise InvalidValueError("the two arrays have elements of different sizes")
    extent = given.extent
    width = extent.width * (target_element or source_element or 1)
    if extent.height and extent.depth:
        _require_pitches(width, target, source)
    return box_copy(target, source, (width, extent.height, extent.depth))


def _runtime_side(
    name: str, handle: int, pointer: abi.hipPitchedPtr, position: abi.hipPos
) -> tuple[Side, int]:
    if bool(handle) == bool(pointer.ptr):
        raise InvalidValueError(f"the {name} needs either an array or a pointer")
    x, y, z = position.x, position.y, position.z
    if not handle:
        return Side(pointer.ptr, pointer.pitch, pointer.ysize, (x, y, z)), 0
    array: HipArray = handles.arrays.get(handle)
    return array_side(array, (x * array.shape.format.size, y, z)), array.shape.format.size


def driver_copy(given: abi.HIP_MEMCPY3D | abi.hip_Memcpy2D) -> Copy:
    extent = given.WidthInBytes, given.Height, getattr(given, "Depth", 1)
    return box_copy(_driver_side(given, "dst"), _driver_side(given, "src"), extent)


def _driver_side(given: abi.HIP_MEMCPY3D | abi.hip_Memcpy2D, prefix: str) -> Side:
    def field(name: str) -> Any:
        return getattr(given, prefix + name, 0)  # The 2D form lacks the third dimension.

    origin = field("XInBytes"), field("Y"), field("Z")
    kind = field("MemoryType")
    if kind == abi.hipMemoryTypeArray:
        return array_side(handles.arrays.get(field("Array")), origin)
    if kind not in (abi.hipMemoryTypeHost, abi.hipMemoryTypeDevice, abi.hipMemoryTypeUnified):
        raise InvalidValueError(f"{kind} is not a memory type that a copy takes")
    address = field("Host" if kind == abi.hipMemoryTypeHost else "Device")
    return Side(address, field("Pitch") or origin[0] + given.WidthInBytes, field("Height"), origin)


def copy_to_symbol(
    device: Device, symbol: int, source: int, size: int, offset: int, kind: int
) -> Copy:
    target = _in_variable(device, symbol, size, offset, kind, _HOST_TARGET)
    return checks.make_copy(target, source, size)


def copy_from_symbol(
    device: Device, target: int, symbol: int, size: int, offset: int, kind: int
) -> Copy:
    source = _in_variable(device, symbol, size, offset, kind, _HOST_SOURCE)
    return checks.make_copy(target, source, size)


def _in_variable(
    device: Device, symbol: int, size: int, offset: int, kind: int, wrong: tuple[int, int]
) -> int:
    """The address of a part of a variable (MOD-6)."""
    address, length = binaries.variable(symbol, device)
    require_kind(kind)
    if kind in wrong:
        raise InvalidValueError(
            "the copy kind has the host on the variable's side",
            Status.hipErrorInvalidMemcpyDirection,
        )
    if offset + size > length:
        raise InvalidValueError(f"{size} bytes at offset {offset} overrun a variable of {length}")
    return address + offset


def box_fill(target: Side, value: int, element: int, extent: Triple) -> Fill:
    """A fill of a box whose width is in bytes."""
    if not all(extent):
        return Fill(target.address, 0, element, 0)
    address, pitches = _locate("target", target, extent)
    return checks.make_fill(address, value, element, *extent, pitches)
