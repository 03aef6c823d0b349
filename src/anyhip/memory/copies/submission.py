"""Submitting copies and fills, and the ways for pageable memory."""

from __future__ import annotations

from anyhip.base.commands import Command, Copy, Fill
from anyhip.base.settings import settings
from anyhip.memory.copies.checks import is_empty
from anyhip.memory.copies.helper_streams import submit_elsewhere
from anyhip.memory.copies.ordering import (
    Sides,
    begin_synchronous,
    may_return_early,
    other_null_streams,
    sides_of,
)
from anyhip.memory.copies.routing import (
    Leg,
    is_at_hand,
    log_route,
    owner_of,
    packed,
    route,
    route_copy,
)
from anyhip.memory.copies.staging import SLAB, take
from anyhip.memory.pool.spans import Span
from anyhip.runtime.device import Device
from anyhip.runtime.hooks import HOOKS
from anyhip.runtime.hostcalls import guard_wait
from anyhip.runtime.observers import OBSERVERS
from anyhip.runtime.stream import Stream
from anyhip.space import addresses
from anyhip.space.allocation import Allocation, Kind
from anyhip.space.pages import pack

# Up to these sizes, one pass through pinned memory is the quickest way.
_SMALL_UPLOAD, _SMALL_DOWNLOAD = 128 << 10, 256 << 10
_TINY_UPLOAD = 1 << 10  # A driver sends so few bytes within the command itself.


def submit(stream: Stream, command: Copy | Fill) -> None:
    """Run it in the stream's order, or capture it. Pageable memory is done with on return."""
    _submit(stream, command, False)


def finish(stream: Stream, command: Copy | Fill) -> None:
    """Run it in the stream's order, and wait for it."""
    if stream.capture is not None:
        stream.capture.refuse("a synchronous copy")
    _submit(stream, command, True)


def run_now(stream: Stream, command: Copy | Fill, may_lag: bool = False) -> None:
    """A synchronous call. With `may_lag`, work within the stream's device is only submitted."""
    sides = sides_of(command)
    begin_synchronous(stream, sides)
    if may_lag and _need_not_wait(stream, sides, stream.device):
        submit(stream, command)
    else:
        finish(stream, command)


def run_between_peers(stream: Stream, copy: Copy) -> None:
    """The host goes on, and the later work of both devices' null streams follows the copy."""
    sides = sides_of(copy)
    begin_synchronous(stream, sides)
    if not _need_not_wait(stream, sides, None):
        finish(stream, copy)
        return
    submit(stream, copy)
    for other in other_null_streams(stream, sides):
        other.follow(stream.point(False))


def _need_not_wait(stream: Stream, sides: Sides, device: Device | None) -> bool:
    """An upload from pageable memory could return early too, but waiting saves it a copy."""
    is_known = sides[0] is not None and sides[-1] is not None
    return stream.capture is None and is_known and may_return_early(sides, device)


def _submit(stream: Stream, command: Copy | Fill, wait: bool) -> None:
    if is_empty(command):
        stream.require_alive()
        return
    if stream.capture is not None:
        stream.submit(command)
        return
    if isinstance(command, Fill):
        _submit_fill(stream, command, wait)
    else:
        copy = command
        submit_between(stream, copy, _find_backed(copy.target), _find_backed(copy.source), wait)


def _submit_fill(stream: Stream, fill: Fill, wait: bool) -> None:
    target = _find_backed(fill.target)
    if target is not None and is_at_hand(target, stream.device):
        stream.submit(fill)
    else:
        _submit_legs(stream, route(fill, stream.device))
    if wait:
        _wait_for(stream, fill)


def submit_between(
    stream: Stream, copy: Copy, target: Allocation | None, source: Allocation | None, wait: bool
) -> None:
    """Run a copy that is not empty, given the allocations of its sides. It is not captured."""
    device, is_logged = stream.device, settings().logs_copies
    is_local = (target is None or is_at_hand(target, device)) and (
        source is None or is_at_hand(source, device)
    )
    # A copy that starts and ends with the stream at rest need leave no trace on it.
    if wait and is_local and not is_logged and copy.resources is None and _is_idle(stream):
        queue = stream.queue if stream.synchronized == stream.count else None
        if queue is not None and queue.try_copy_now(copy):
            device.raise_fault()
            return
    writer, reader = owner_of(target), owner_of(source)
    if target is None or source is None:
        copier = reader or writer or device
        if is_logged:
            log_route(copy, reader, writer, copier, False)
        if writer is not None:
            upload(stream, copier, copy, wait)
        else:
            download(stream, copier, copy)
        return
    if writer is None and reader is None:
        wait = wait or not (target.kind is Kind.MANAGED or source.kind is Kind.MANAGED)
    if is_local and not is_logged:
        stream.submit(copy)
    else:
        _submit_legs(stream, route_copy(copy, target, source, device))
    if wait:
        _wait_for(stream, copy)


def _submit_legs(stream: Stream, legs: list[Leg]) -> None:
    for device, leg in legs:
        _submit_on(stream, device, leg)


def _find_backed(address: int) -> Allocation | None:
    allocation = addresses.allocation_around(address)
    if allocation is not None and type(allocation) is not Span:  # A live span always is.
        allocation.require_memory(address)
    return allocation


def upload(stream: Stream, copier: Device, copy: Copy, wait: bool) -> None:
    """Copy from pageable memory, which has been read when this returns (COPY-6)."""
    size = copy.width * copy.height * copy.depth
    if wait and OBSERVERS and HOOKS.exact_order:
        _wait(stream)  # The stream's earlier work is sure to have finished, if not the copy.
    if wait and size <= _TINY_UPLOAD and _is_idle(stream):
        _copy_in_place(stream, copier, copy)
    elif size <= _SMALL_UPLOAD and not (wait and copier.properties.host_visible):
        _submit_on(stream, copier, _snapshot(copy, size))
        if wait:
            _wait_for(stream, copy)
    elif size <= SLAB and not (wait or (stream.is_plain() and stream.reached(stream.count))):
        _submit_on(stream, copier, _snapshot(copy, size))
    else:
        _copy_in_place(stream, copier, copy)


def download(stream: Stream, copier: Device, copy: Copy) -> None:
    """Copy to or between host memory, some of it pageable, and wait (COPY-6)."""
    guard_wait()
    is_row = copy.height == 1 and copy.depth == 1
    if is_row and copy.width <= _SMALL_DOWNLOAD and not copier.properties.host_visible:
        scratch = take(copy.width)
        _submit_on(stream, copier, packed(copy, scratch, into=True))
        _wait(stream)
        pack(copy.target, scratch.address, copy.width, 1, 1, 0, 0)
    else:
        _copy_in_place(stream, copier, copy)


def _copy_in_place(stream: Stream, copier: Device, copy: Copy) -> None:
    guard_wait()
    if not (_is_idle(stream) or copier.properties.host_visible):
        _wait(stream)  # A driver would wait inside the call, keeping other threads out.
    _submit_on(stream, copier, copy)
    _wait_for(stream, copy)


def _is_idle(stream: Stream) -> bool:
    return stream.finished == stream.count and stream.is_plain()


def _submit_on(stream: Stream, device: Device, command: Command) -> None:
    if device is stream.device:
        stream.submit(command)
    else:
        submit_elsewhere(stream, device, command)


def _wait(stream: Stream) -> None:
    stream.join_implicit()
    stream.point(False).wait()
    device = stream.device
    device.raise_fault()


def _wait_for(stream: Stream, command: Copy | Fill) -> None:
    """Wait for the stream's latest command. In the exact order, only a GPU's waits count."""
    if OBSERVERS and HOOKS.exact_order and may_return_early(sides_of(command), stream.device):
        stream.point(False).wait_privately()
        stream.device.backend.raise_fault()
    else:
        _wait(stream)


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
    return packed(copy, scratch, into=False)
