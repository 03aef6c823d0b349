"""How `multiprocessing` sends arrays, buffers and events. Plain `pickle` still refuses them."""

from __future__ import annotations

from multiprocessing import util
from multiprocessing.reduction import ForkingPickler
from typing import Any

from anyhip.api.arrays import Array
from anyhip.api.buffers import Buffer, buffer_over
from anyhip.api.interop.exports import pending_streams
from anyhip.api.interop.foreign import Foreign
from anyhip.api.pools import array_buffer
from anyhip.api.streams import Event
from anyhip.base.errors import InvalidValueError
from anyhip.ipc import exports, imports, messages
from anyhip.ipc.events import SharedEvent
from anyhip.ipc.handles import Handle, Subject
from anyhip.runtime import current, process
from anyhip.space import addresses

_AFTER_QUEUES = -20  # A queue's thread sends its last objects at priority -5.

Reduction = tuple[Any, tuple[Any, ...]]


def _reduce_array(array: Array) -> Reduction:
    offset = array.address - array.buffer.address
    return _rebuild_array, (array.buffer, array.shape, array.dtype, offset, array.read_only)


def _rebuild_array(buffer: Buffer, shape: Any, dtype: Any, offset: int, read_only: bool) -> Array:
    array = Array(buffer, shape, dtype, offset)
    array.read_only = read_only
    return array


def _reduce_buffer(buffer: Buffer) -> Reduction:
    current.enter()
    resource = buffer.resource
    if not buffer.size:
        return _rebuild_empty, ()
    block = None if isinstance(resource, Foreign) else addresses.find(buffer.address)
    kept: object = resource  # A pool's block lasts as long as this, even past `Buffer.free`.
    if isinstance(block, imports.Import):
        handle, kept = block.handle, block.keeper()
    elif exports.pool_of(block) is not None:
        handle = exports.export(buffer.address)
    else:
        raise InvalidValueError(
            f"{buffer!r} is a graph's or another library's memory, which cannot be shared. "
            "Send a copy: anyhip.array(x)"
        )
    message = messages.send(kept, pending_streams(buffer), buffer._stream.device)
    return _rebuild_buffer, (handle.pack(Subject.MEMORY), message.pack(Subject.EVENT))


def _rebuild_empty() -> Buffer:
    return array_buffer(0, current.enter().stream)


def _rebuild_buffer(handle: bytes, sent: bytes) -> Buffer:
    """It is ordered as if the current stream had written it."""
    stream = current.enter().stream
    with messages.receive(Handle.unpack(sent, Subject.EVENT)) as message:
        block = imports.open_block(Handle.unpack(handle, Subject.MEMORY), imports.Way.BUFFER)
    if stream.device is not block.device:
        stream = block.device.null_stream
    buffer = buffer_over(block, stream)
    if messages.order(message, stream):
        buffer.resource.touch(stream, stream.count)
    return buffer


def _reduce_event(event: Event) -> Reduction:
    current.enter()
    core = event._core
    while not isinstance(core, SharedEvent):  # Sending an event makes it a shared one.
        shared = SharedEvent(core.device, core.timing)
        shared.take_over(core)
        core = event._replace(core, shared)
    message = messages.send(core, {}, core.device)
    place = core.device.properties.uuid
    return _rebuild_event, (core.handle.pack(Subject.EVENT), message.pack(Subject.EVENT), place)


def _rebuild_event(handle: bytes, sent: bytes, uuid: bytes) -> Event:
    devices = current.enter().device, *process.devices()
    device = next((each for each in devices if each.properties.uuid == uuid), devices[0])
    with messages.receive(Handle.unpack(sent, Subject.EVENT)):
        core = SharedEvent(device, False, Handle.unpack(handle, Subject.EVENT))
    event = Event(device.ordinal)
    event._replace(event._core, core)
    return event


def _linger_at_exit(_: object = None) -> None:
    util.Finalize(None, messages.linger, exitpriority=_AFTER_QUEUES)


ForkingPickler.register(Array, _reduce_array)
ForkingPickler.register(Buffer, _reduce_buffer)
ForkingPickler.register(Event, _reduce_event)
_linger_at_exit()
util.register_after_fork(messages, _linger_at_exit)  # A forked worker forgets its finalizers.
