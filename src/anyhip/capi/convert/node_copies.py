"""Copy and memset nodes as C describes them (GRAPH-4, GRAPH-9)."""

from __future__ import annotations

from typing import NamedTuple

from anyhip.base.commands import Copy, Fill
from anyhip.base.errors import InvalidValueError, Status
from anyhip.capi import abi, binaries
from anyhip.capi.bridge import calls
from anyhip.capi.convert import copies
from anyhip.graph.work import NodeType, Work, command_work, place
from anyhip.memory.copies import checks
from anyhip.runtime.current import enter
from anyhip.space import addresses

_KINDS = {
    (False, False): abi.hipMemcpyHostToHost,
    (False, True): abi.hipMemcpyHostToDevice,
    (True, False): abi.hipMemcpyDeviceToHost,
    (True, True): abi.hipMemcpyDeviceToDevice,
}


class Given(NamedTuple):
    """A three-dimensional copy's own description, which its getter returns unchanged."""

    params: abi.hipMemcpy3DParms | abi.HIP_MEMCPY3D
    arrays: tuple[bool, bool]  # Whether the source and the target are.


def _work(copy: Copy, kind: int | None, given: Given | None = None) -> Work:
    return command_work(copy, enter().device, given, kind)


def linear_work(target: int, source: int, size: int, kind: int) -> Work:
    if not (target and source):
        raise InvalidValueError("a copy node needs a target and a source")
    return _work(copies.linear_copy(target, source, size, kind), kind)


def linear_change(target: int, source: int, size: int, kind: int) -> Work:
    if not size or abs(target - source) < size:
        raise InvalidValueError("a copy node cannot be set to nothing, or to ranges that overlap")
    return linear_work(target, source, size, kind)


def box_work(params: abi.hipMemcpy3DParms | abi.HIP_MEMCPY3D) -> Work:
    if isinstance(params, abi.HIP_MEMCPY3D):  # The driver's generic node has this form.
        return driver_work(params)
    given = Given(params.copy(), (bool(params.srcArray), bool(params.dstArray)))
    return _work(copies.copy_3d(params), params.kind, given)


def driver_work(params: abi.HIP_MEMCPY3D) -> Work:
    source, target = params.srcMemoryType, params.dstMemoryType
    arrays = source == abi.hipMemoryTypeArray, target == abi.hipMemoryTypeArray
    return _work(copies.driver_copy(params), None, Given(params.copy(), arrays))


def to_symbol_work(symbol: int, source: int, size: int, offset: int, kind: int) -> Work:
    _check_other_end(symbol, source, size)
    return _work(copies.copy_to_symbol(enter().device, symbol, source, size, offset, kind), kind)


def from_symbol_work(target: int, symbol: int, size: int, offset: int, kind: int) -> Work:
    _check_other_end(symbol, target, size)
    copy = copies.copy_from_symbol(enter().device, target, symbol, size, offset, kind)
    return _work(copy, kind)


def to_symbol_change(symbol: int, source: int, size: int, offset: int, kind: int) -> Work:
    _check_other_end(symbol, source, size)
    _check_kind(source, kind, abi.hipMemcpyHostToDevice, Status.hipErrorInvalidValue)
    return to_symbol_work(symbol, source, size, offset, kind)


def from_symbol_change(target: int, symbol: int, size: int, offset: int, kind: int) -> Work:
    _check_other_end(symbol, target, size)
    _check_kind(target, kind, abi.hipMemcpyDeviceToHost, Status.hipErrorInvalidMemcpyDirection)
    return from_symbol_work(target, symbol, size, offset, kind)


def _check_other_end(symbol: int, buffer: int, size: int) -> None:
    binaries.variable(symbol, enter().device)
    if not (buffer and size):
        raise InvalidValueError("a copy node needs a buffer and a size")
    if calls.find_symbol(buffer) and addresses.find(buffer) is None:
        raise InvalidValueError(f"{buffer:#x} is a symbol, where a buffer is needed")


def _check_kind(buffer: int, kind: int, with_host: int, status: Status) -> None:
    allocation = addresses.find(buffer)
    allowed = [abi.hipMemcpyDefault]
    if allocation is not None:
        allowed.append(abi.hipMemcpyDeviceToDevice)
    if allocation is None or not allocation.kind.on_device:
        allowed.append(with_host)
    if kind not in allowed:
        raise InvalidValueError(f"copy kind {kind} does not fit the memory at {buffer:#x}", status)


def box_params(work: Work) -> abi.hipMemcpy3DParms:
    """Any copy in the runtime's three-dimensional form."""
    if work.given is not None and isinstance(work.given.params, abi.hipMemcpy3DParms):
        return work.given.params
    copy: Copy = work.value
    source, target = (each is not None for each in work.places)
    return abi.hipMemcpy3DParms(
        srcPtr=_pitched(copy, copy.source, copy.source_row, copy.source_slice),
        dstPtr=_pitched(copy, copy.target, copy.target_row, copy.target_slice),
        extent=abi.hipExtent(width=copy.width, height=copy.height, depth=copy.depth),
        kind=_KINDS[source, target] if work.kind is None else work.kind,
    )


def _pitched(copy: Copy, address: int, row: int, layer: int) -> abi.hipPitchedPtr:
    rows = layer // row if layer and row else copy.height
    return abi.hipPitchedPtr(ptr=address, pitch=row or copy.width, xsize=copy.width, ysize=rows)


def driver_params(work: Work) -> abi.HIP_MEMCPY3D:
    """Any copy in the driver's form."""
    if work.given is not None and isinstance(work.given.params, abi.HIP_MEMCPY3D):
        return work.given.params
    copy: Copy = work.value
    params = abi.HIP_MEMCPY3D(WidthInBytes=copy.width, Height=copy.height, Depth=copy.depth)
    for prefix, side in (
        ("src", _pitched(copy, copy.source, copy.source_row, copy.source_slice)),
        ("dst", _pitched(copy, copy.target, copy.target_row, copy.target_slice)),
    ):
        memory = "Host" if place(side.ptr) is None else "Device"
        setattr(params, prefix + "MemoryType", getattr(abi, "hipMemoryType" + memory))
        setattr(params, prefix + memory, side.ptr)
        setattr(params, prefix + "Pitch", side.pitch)
        setattr(params, prefix + "Height", side.ysize)
    return params


def memset_work(params: abi.hipMemsetParams | abi.HIP_MEMSET_NODE_PARAMS) -> Work:
    element, height = params.elementSize, params.height
    if not (params.dst and params.width and height) or element not in (1, 2, 4):
        raise InvalidValueError(
            "a memset needs a target, an extent and elements of 1, 2 or 4 bytes"
        )
    width = params.width * element
    fill = checks.make_fill(params.dst, params.value, element, width, height, 1, (params.pitch, 0))
    return command_work(fill, enter().device, params.value)


def memset_params(work: Work) -> abi.hipMemsetParams:
    fill: Fill = work.value
    if fill.depth > 1 and fill.target_slice != fill.target_row * fill.height:
        raise InvalidValueError("the node fills a box that hipMemsetParams cannot describe")
    return abi.hipMemsetParams(
        dst=fill.target,
        elementSize=fill.element,
        width=fill.width // fill.element,
        height=fill.height * fill.depth,
        pitch=fill.target_row,
        value=fill.value if work.given is None else work.given,
    )


def check_memset_change(old: Work, new: Work) -> None:
    """In an executable, a memset of several rows keeps its extent."""
    if old.type is NodeType.MEMSET:
        extents = {(work.value.width, work.value.height) for work in (old, new)}
        if len(extents) > 1 and any(height > 1 for _, height in extents):
            raise InvalidValueError("an executable's memset of several rows cannot change extent")
