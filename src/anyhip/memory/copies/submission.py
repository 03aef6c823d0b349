"""Copies and fills: checking them, choosing the device that does them, and submitting them.

A command holds the caller's own addresses, so that a graph node can keep it. Staging and the choice
of device come later, from `route`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from anyhip.backend.seam import Access
from anyhip.base.clock import Resource
from anyhip.base.commands import Command, Copy, Fill, make_row
from anyhip.base.errors import InvalidValueError
from anyhip.base.lock import Lock
from anyhip.base.settings import Topic, settings
from anyhip.memory.copies.staging import SLAB, Piece, take
from anyhip.runtime import process
from anyhip.runtime.device import Device
from anyhip.runtime.hooks import HOOKS
from anyhip.runtime.observers import OBSERVERS
from anyhip.runtime.stream import Stream
from anyhip.space import addresses, pages
from anyhip.space.allocation import Allocation, Kind
from anyhip.space.pages import pack

Pitches = tuple[int, int]  # The steps from row to row and from slice to slice.
Leg = tuple[Device, Command]

# Up to these sizes, one pass through pinned memory is the quickest way.
_SMALL_UPLOAD, _SMALL_DOWNLOAD = 128 << 10, 256 << 10
_ALWAYS_STAGE = 1  # A bit of HIP_FORCE_P2P_HOST.


def make_copy(
    target: int,
    source: int,
    width: int,
    height: int = 1,
    depth: int = 1,
    target_pitches: Pitches = (0, 0),
    source_pitches: Pitches = (0, 0),
    resources: Sequence[Resource] | None = None,
    owner: object = None,
) -> Copy:
    """A copy whose two sides are known to be in bounds (COPY-1, COPY-5)."""
    if width and height and depth:
        _check("target", target, width, height, depth, target_pitches)
        _check("source", source, width, height, depth, source_pitches)
    return Copy(
        target, source, width, height, depth, target_pitches, source_pitches, resources, owner
    )


def make_fill(
    target: int,
    value: int,
    element: int,
    width: int,
    height: int = 1,
    depth: int = 1,
    pitches: Pitches = (0, 0),
    resources: Sequence[Resource] | None = None,
) -> Fill:
    """A fill that is known to lie within one allocation. `width` is in bytes."""
    if not (width and height and depth):
        width = 0
    elif _check("target", target, width, height, depth, pitches) is None:
        raise InvalidValueError(f"{target:#x} is pageable memory, which a device cannot fill")
    elif (target | width | pitches[0] * (height > 1) | pitches[1] * (depth > 1)) % element:
        raise InvalidValueError(f"a fill of {element}-byte elements must be aligned to them")
    value &= (1 << 8 * element) - 1
    return Fill(target, value, element, width, height, depth, pitches, resources)


def _check(
    side: str, address: int, width: int, height: int, depth: int, pitches: Pitches
) -> Allocation | None:
    """The allocation under one side of a command, or None for pageable memory."""
    row, layer = pitches
    size = width + (height - 1) * row
    if (height > 1 and row < width) or (depth > 1 and layer < size):
        raise InvalidValueError(f"the {side}'s pitch is less than the bytes that it steps over")
    size += (depth - 1) * layer
    around = addresses.covering(address)
    if around is None:
        if pages.is_mapped(address, size):
            return None
        raise InvalidValueError(f"the {side}'s {size} bytes at {address:#x} are not memory")
    allocation = around.at(address)
    if allocation is None:
        for observer in OBSERVERS:
            observer.refused(address, size)
        raise InvalidValueError(f"the {side} {address:#x} was freed, or never allocated")
    if size > allocation.extent(address):
        raise InvalidValueError(f"the {side}'s {size} bytes at {address:#x} overrun {allocation!r}")
    return allocation


def is_empty(command: Copy | Fill) -> bool:
    return not (command.width and command.height and command.depth)


def owner_of(allocation: Allocation | None) -> Device | None:
    """The device whose memory it is. None for any kind of host memory."""
    return allocation.device if allocation is not None and allocation.kind.on_device else None


def _user(allocation: Allocation | None, needed: Access) -> Device | None:
    """The owner of device memory or, if the program has shut the owner out, one that it let in."""
    owner = owner_of(allocation)
    if allocation is None or owner is None or allocation.access(owner) >= needed:
        return owner
    for device in process.devices():
        if allocation.access(device) >= needed:
            return device
    raise InvalidValueError(f"no device has that access to {allocation!r}: use hipMemSetAccess")


# Routing


def route(command: Copy | Fill, device: Device) -> list[Leg]:
    """The commands that do it, one after another. `device` does what needs no particular one."""
    if is_empty(command):
        return []
    target = addresses.find(command.target)
    if isinstance(command, Fill):
        return [(_user(target, Access.READ_WRITE) or device, command)]
    return _route_copy(command, target, addresses.find(command.source), device)


def _route_copy(
    copy: Copy, target: Allocation | None, source: Allocation | None, default: Device
) -> list[Leg]:
    writer, reader = _user(target, Access.READ_WRITE), _user(source, Access.READ)
    copier = reader or writer or default  # COPY-2
    staged = False
    if target is not None and writer is not None and writer is not copier:  # COPY-3
        forced = settings().force_p2p_host & _ALWAYS_STAGE
        staged = bool(forced) or target.access(copier) != Access.READ_WRITE
    if settings().topics:
        _log(copy, reader, writer, copier, staged)
    if writer is None or not staged:
        return [(copier, copy)]
    size = copy.width * copy.height * copy.depth
    scratch = take(min(size, SLAB))
    legs: list[Leg] = []
    for piece in _pieces(copy, SLAB):
        legs.append((copier, _packed(piece, scratch, into=True)))
        legs.append((writer, _packed(piece, scratch, into=False)))
    return legs


def _log(
    copy: Copy, reader: Device | None, writer: Device | None, copier: Device, staged: bool
) -> None:
    source, target = (
        "host" if one is None else f"device {one.ordinal}" for one in (reader, writer)
    )
    settings().log(
        Topic.COPY,
        f"{copy.width * copy.height * copy.depth} bytes from {source} to {target} by device "
        f"{copier.ordinal}, {'staged through the host' if staged else 'direct'}",
    )


def _pieces(copy: Copy, limit: int) -> Iterator[Copy]:
    """The copy as boxes of at most `limit` bytes."""
    width = min(copy.width, limit)
    height = min(copy.height, limit // width)
    depth = min(copy.depth, limit // (width * height))
    for z in range(0, copy.depth, depth):
        for y in range(0, copy.height, height):
            for x in range(0, copy.width, width):
                yield Copy(
                    copy.target + z * copy.target_slice + y * copy.target_row + x,
                    copy.source + z * copy.source_slice + y * copy.source_row + x,
                    min(width, copy.width - x),
                    min(height, copy.height - y),
                    min(depth, copy.depth - z),
                    (copy.target_row, copy.target_slice),
                    (copy.source_row, copy.source_slice),
                    copy.resources,
                    copy.owner,
                )


def _packed(copy: Copy, scratch: Piece, into: bool) -> Copy:
    """The half of a copy that goes into, or out of, gapless rows at `scratch`."""
    target = scratch.address if into else copy.target
    source = copy.source if into else scratch.address
    if copy.height == 1 and copy.depth == 1:
        return make_row(target, source, copy.width, copy.resources, (scratch, copy.owner))
    gapless = copy.width, copy.width * copy.height
    return Copy(
        target,
        source,
        copy.width,
        copy.height,
        copy.depth,
        gapless if into else (copy.target_row, copy.target_slice),
        (copy.source_row, copy.source_slice) if into else gapless,
        copy.resources,
        (scratch, copy.owner),
    )


# Submitting


def submit(stream: Stream, command: Copy | Fill) -> None:
    """Run it in the stream's order, or capture it. Pageable memory is done with on return."""
    _submit(stream, command, False)


def finish(stream: Stream, command: Copy | Fill) -> None:
    """Run it in the stream's order, and wait for it."""
    if stream.capture is not None:
        stream.capture.refuse("a synchronous copy")
    _submit(stream, command, True)


def _submit(stream: Stream, command: Copy | Fill, wait: bool) -> None:
    if is_empty(command):
        stream.require_alive()
        return
    if stream.capture is not None:
        stream.submit(command)
        return
    if isinstance(command, Fill):
        _find_backed(command.target)
        legs = route(command, stream.device)
    else:
        target, source = _find_backed(command.target), _find_backed(command.source)
        if target is None or source is None:
            copier = owner_of(source) or owner_of(target) or stream.device
            if settings().topics:
                _log(command, owner_of(source), owner_of(target), copier, False)
            if owner_of(target) is not None:
                upload(stream, copier, command, wait)
            else:
                download(stream, copier, command)
            return
        if not (target.kind.on_device or source.kind.on_device):
            wait = wait or not (target.kind is Kind.MANAGED or source.kind is Kind.MANAGED)
        legs = _route_copy(command, target, source, stream.device)
    for device, leg in legs:
        _submit_on(stream, device, leg)
    if wait:
        _wait_for(stream, command)


def _find_backed(address: int) -> Allocation | None:
    allocation = addresses.find(address)
    if allocation is not None:
        allocation.require_memory(address)
    return allocation


def upload(stream: Stream, copier: Device, copy: Copy, wait: bool) -> None:
    """Copy from pageable memory, which has been read when this returns (COPY-6)."""
    size = copy.width * copy.height * copy.depth
    if wait and OBSERVERS and HOOKS.exact_order:
        _wait(stream)  # The stream's earlier work is sure to have finished, if not the copy.
    if size <= _SMALL_UPLOAD and not (wait and copier.properties.host_visible):
        _submit_on(stream, copier, _snapshot(copy, size))
        if wait:
            _wait_for(stream, copy)
    elif size <= SLAB and not (wait or (stream.is_plain() and stream.reached(stream.count))):
        _submit_on(stream, copier, _snapshot(copy, size))
    else:
        _copy_in_place(stream, copier, copy)


def download(stream: Stream, copier: Device, copy: Copy) -> None:
    """Copy to or between host memory, some of it pageable, and wait (COPY-6)."""
    is_row = copy.height == 1 and copy.depth == 1
    if is_row and copy.width <= _SMALL_DOWNLOAD and not copier.properties.host_visible:
        scratch = take(copy.width)
        _submit_on(stream, copier, _packed(copy, scratch, into=True))
        _wait(stream)
        pack(copy.target, scratch.address, copy.width, 1, 1, 0, 0)
    else:
        _copy_in_place(stream, copier, copy)


def _copy_in_place(stream: Stream, copier: Device, copy: Copy) -> None:
    if not copier.properties.host_visible:
        _wait(stream)  # A driver would wait inside the call, keeping other threads out.
    _submit_on(stream, copier, copy)
    _wait_for(stream, copy)


def _submit_on(stream: Stream, device: Device, command: Command) -> None:
    if device is stream.device:
        stream.submit(command)
    else:
        _submit_abroad(stream, device, command)


def _wait(stream: Stream) -> None:
    stream.join_implicit()
    stream.point(False).wait()
    stream.device.raise_fault()


def _wait_for(stream: Stream, command: Copy | Fill) -> None:
    """Wait for the stream's latest command. In the exact order, only a GPU's waits count."""
    if OBSERVERS and HOOKS.exact_order and _may_lag(stream.device, command):
        stream.point(False).wait_privately()
        stream.device.backend.raise_fault()
    else:
        _wait(stream)


def _may_lag(device: Device, command: Copy | Fill) -> bool:
    """Whether it stays within the device, or comes to it from pageable memory (COPY-6)."""
    source = addresses.find(command.source) if isinstance(command, Copy) else None
    for side in addresses.find(command.target), *filter(None, [source]):
        if side is None or side.synchronous or owner_of(side) is not device:
            return False
    return True


def _snapshot(copy: Copy, size: int) -> Copy:
    """Read a pageable source now, so that the caller need not wait for the stream."""
    scratch = take(size)
    pack(
        scratch.address,
        copy.source,
        copy.width,
        copy.height,
        copy.depth,
        copy.source_row,
        copy.source_slice,
    )
    return _packed(copy, scratch, into=False)


_couriers_lock = Lock()
# For each device, streams that run other devices' commands there, and whom each last served.
_couriers: dict[Device, dict[Stream, Stream]] = {}


def _submit_abroad(stream: Stream, device: Device, command: Command) -> None:
    """Have another device run a command in this stream's order. No clock learns of the detour."""
    count = stream.tick()
    courier = _take_courier(device, stream)
    try:
        courier.wait_privately(stream, count)
        for observer in OBSERVERS:
            observer.delegated(stream, courier)
        courier.submit(command)
        stream.wait_privately(courier, courier.count)
    finally:
        with _couriers_lock:
            _couriers[device][courier] = stream


def _take_courier(device: Device, client: Stream) -> Stream:
    """One that cannot hold the client up: it is idle, or busy only with the client's own work."""
    with _couriers_lock:
        known = _couriers.setdefault(device, {})
        for courier, served in list(known.items()):
            if served is client or courier.reached(courier.count):
                del known[courier]
                if not courier.destroyed:  # By a reset.
                    return courier
    return device.create_stream(blocking=False)
