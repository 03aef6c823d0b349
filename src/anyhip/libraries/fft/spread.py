"""Plans over several devices. Data is spread as cuFFT spreads it, and gathered for a transform."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import c_int, c_size_t, c_uint64
from typing import NamedTuple

from anyhip.base.errors import InvalidValueError, NotSupportedError
from anyhip.capi.bridge import raw
from anyhip.libraries.call import Call
from anyhip.libraries.fft import transforms
from anyhip.libraries.fft.layouts import Side, operands
from anyhip.libraries.fft.plans import Plan
from anyhip.libraries.objects import Refusal
from anyhip.memory.copies.checks import make_copy
from anyhip.memory.copies.submission import finish
from anyhip.memory.device import free, memory_of
from anyhip.runtime import capturing, process

_MOST_DEVICES, _SLOTS = 16, 64
_INPUT, _OUTPUT, _NATURAL, _SHUFFLED = range(4)  # The formats.


class _Pieces(ctypes.Structure):
    """`cudaXtDesc`"""

    _fields_ = (
        ("version", c_int),
        ("count", c_int),
        ("devices", c_int * _SLOTS),
        ("addresses", c_uint64 * _SLOTS),
        ("sizes", c_size_t * _SLOTS),
        ("state", c_uint64),
    )


class _Descriptor(ctypes.Structure):
    """`cudaLibXtDesc`. Programs read it, and some fill in their own."""

    _fields_ = (
        ("version", c_int),
        ("pieces", ctypes.POINTER(_Pieces)),
        ("library", c_int),
        ("format", c_int),
        ("plan", c_uint64),
    )


class _Share(NamedTuple):
    """The rows of the whole array that one device has. In bytes."""

    offset: int
    width: int
    height: int
    pitch: int


_ALLOCATED: dict[int, _Descriptor] = {}  # By address.


def XtSetGPUs(call: Call) -> None:
    plan: Plan = call.handle
    if plan.transform is not None:
        raise Refusal("plan", "the devices must be chosen before the plan is made")
    if not (2 <= call.count <= _MOST_DEVICES and call.devices):
        raise InvalidValueError(f"a plan needs a list of 2 to {_MOST_DEVICES} devices")
    ordinals = raw.numbers(call.devices, call.count, "i")
    if not all(0 <= each < len(process.devices()) for each in ordinals):
        raise Refusal("INVALID_DEVICE", f"one of the devices {ordinals} does not exist")
    plan.devices = tuple(map(process.device, ordinals))


def XtMalloc(call: Call) -> None:
    plan: Plan = call.handle
    # A transform in place turns one format into the other.
    turns = call.format in (_NATURAL, _SHUFFLED) and plan.made().batch == 1
    layouts = [_shares(plan, each) for each in ((_NATURAL, _SHUFFLED) if turns else [call.format])]
    pieces = _Pieces(count=len(plan.devices))
    descriptor = _Descriptor(pieces=ctypes.pointer(pieces), format=call.format)
    with ExitStack() as undoing:
        for index, (device, *shares) in enumerate(zip(plan.devices, *layouts, strict=True)):
            size = max(each.width * each.height for each in shares)
            address = memory_of(device).allocate(size or 1).address
            undoing.callback(free, address)
            pieces.devices[index], pieces.sizes[index] = device.ordinal, size
            pieces.addresses[index] = address
        call.store("descriptor", ctypes.addressof(descriptor))
        undoing.pop_all()
    _ALLOCATED[ctypes.addressof(descriptor)] = descriptor


def XtFree(call: Call) -> None:
    if call.descriptor:
        if (descriptor := _ALLOCATED.pop(call.descriptor, None)) is None:
            raise InvalidValueError(f"{call.descriptor:#x} is no live descriptor")
        for address in filter(None, descriptor.pieces.contents.addresses):
            free(address)


def XtMemcpy(call: Call) -> None:
    """Between descriptors, it also restores the natural order."""
    if not (call.destination and call.source):
        raise InvalidValueError("the target or the source is null")
    if call.kind == "COPY_HOST_TO_DEVICE":
        _begin(call)
        _move(call, _described(call, call.destination), call.source, gathers=False)
    elif call.kind == "COPY_DEVICE_TO_HOST":
        _begin(call)
        _move(call, _described(call, call.source), call.destination, gathers=True)
    elif call.kind == "COPY_DEVICE_TO_DEVICE":
        source, target = (_described(call, at) for at in (call.source, call.destination))
        size = _size(call.handle, source.format)
        if size != _size(call.handle, target.format):
            raise InvalidValueError("the descriptors are for arrays of different sizes")
        with _whole_array(call, size) as whole:
            _move(call, source, whole, gathers=True)
            target.format = _NATURAL if target.format == _SHUFFLED else target.format
            _move(call, target, whole, gathers=False)
    else:
        raise InvalidValueError(f"a copy cannot be {call.kind}")


def execute(call: Call) -> None:
    plan: Plan = call.handle
    source, target = _described(call, call.input), _described(call, call.output)
    in_place = call.input == call.output
    if in_place != (source.format >= _NATURAL) or not (in_place or target.format == _OUTPUT):
        raise InvalidValueError("the descriptors' formats do not suit the transform")
    if not in_place and source.format != _INPUT:
        raise InvalidValueError("the input's descriptor has the format of an output")
    with ExitStack() as arrays:
        start = end = arrays.enter_context(_whole_array(call, _size(plan, source.format)))
        if not in_place:
            end = arrays.enter_context(_whole_array(call, _size(plan, target.format)))
        inner = Call(call.entry, call.values | {"input": start, "output": end})
        execution = transforms.prepare(inner)
        _move(call, source, start, gathers=True)
        execution.run(inner)
        if plan.made().batch == 1:
            target.format = _SHUFFLED if source.format == _NATURAL else _NATURAL
        _move(call, target, end, gathers=False)


def _shares(plan: Plan, format: int) -> list[_Share]:
    """Devices share a batch's members, or else the first axis, or when shuffled the second."""
    transform = plan.made()
    if not plan.devices:
        raise Refusal("plan", "the plan is for one device")
    if format not in ((_NATURAL, _SHUFFLED) if transform.batch == 1 else range(_SHUFFLED)):
        raise InvalidValueError(f"a batch of {transform.batch} cannot have the format {format}")
    dense = transform._replace(
        input=Side(transform.input.element), output=Side(transform.output.element)
    )
    places = 0, int(format < _NATURAL)
    sides = operands(dense, *places)
    if [each.strides for each in sides] != [each.strides for each in operands(transform, *places)]:
        raise NotSupportedError("a plan over several devices takes only dense arrays")
    # In place, the complex side has no padding and spans the same bytes as the other.
    array = sides[format if format < _NATURAL else sides[1].element.kind == "c"]
    axis = 0 if transform.batch > 1 else 2 if format == _SHUFFLED and len(array.shape) > 2 else 1
    unit, length = array.strides[axis] * array.itemsize, array.shape[axis]
    each, extra = divmod(length, len(plan.devices))
    return [
        _Share(
            (index * each + min(index, extra)) * unit,
            (each + (index < extra)) * unit,
            math.prod(array.shape[:axis]),
            length * unit,
        )
        for index in range(len(plan.devices))
    ]


def _size(plan: Plan, format: int) -> int:
    return sum(each.width * each.height for each in _shares(plan, format))


def _described(call: Call, address: int) -> _Descriptor:
    """The descriptor at an address. It has room for the plan's array in any of its formats."""
    if not address or not (descriptor := _Descriptor.from_address(address)).pieces:
        raise InvalidValueError("a descriptor is null")
    pieces, plan = descriptor.pieces.contents, call.handle
    turns = descriptor.format in (_NATURAL, _SHUFFLED) and plan.made().batch == 1
    for format in (_NATURAL, _SHUFFLED) if turns else [descriptor.format]:
        shares = _shares(plan, format)
        if pieces.count != len(shares) or any(
            share.width * share.height > size
            for share, size in zip(shares, pieces.sizes, strict=False)
        ):
            raise InvalidValueError("a descriptor is for another plan")
    return descriptor


def _begin(call: Call) -> None:
    """The program's kernels may be at work on the pieces, on any stream."""
    capturing.guard_unsafe(call.entry.function.name)
    for device in call.handle.devices:
        device.synchronize()


@contextmanager
def _whole_array(call: Call, size: int) -> Iterator[int]:
    _begin(call)
    address = memory_of(call.target().device).allocate(size).address
    try:
        yield address
    finally:
        free(address)


def _move(call: Call, descriptor: _Descriptor, whole: int, gathers: bool) -> None:
    """Copy between the pieces and the whole array, which is in the natural order."""
    copies = []
    shares = _shares(call.handle, descriptor.format)
    for share, address in zip(shares, descriptor.pieces.contents.addresses, strict=False):
        ends = (whole + share.offset, (share.pitch, 0)), (address, (share.width, 0))
        (target, target_pitches), (source, source_pitches) = ends if gathers else ends[::-1]
        size = share.width, share.height, 1
        copies.append(make_copy(target, source, *size, target_pitches, source_pitches))
    for copy in copies:
        finish(call.target(), copy)
