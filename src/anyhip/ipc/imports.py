"""Another process's blocks, as allocations of this one (IPC-2, IPC-3, IPC-8)."""

from __future__ import annotations

from enum import Enum, auto
from functools import partial

from anyhip.backend.seam import Access
from anyhip.base.clock import Clock, Resource, all_reached
from anyhip.base.errors import DeviceError, InvalidValueError
from anyhip.base.lock import Lock
from anyhip.ipc import state
from anyhip.ipc.exports import BLOCK
from anyhip.ipc.handles import Handle
from anyhip.ipc.ledger import Hold
from anyhip.ipc.mappings import ImportedMapping, mapping_cache
from anyhip.memory.device import Resettable, memory_of
from anyhip.runtime import current, finalizers, process
from anyhip.runtime.device import Device
from anyhip.runtime.stream import Stream
from anyhip.space import addresses
from anyhip.space.allocation import Kind

_lock = Lock()  # Guards `_imports`, and the counts of each.
_imports: dict[bytes, Import] = {}  # By token.


class Way(Enum):
    """How a block was opened, which is also how that opening must end."""

    HANDLE = auto()
    POOL_POINTER = auto()
    BUFFER = auto()


class Import(Resettable):
    """One block, however often it is open. Each opening uses the mapping once."""

    def __init__(self, hold: Hold, mapping: ImportedMapping, offset: int, size: int) -> None:
        Resettable.__init__(self, mapping.address + offset, size, Kind.DEVICE, mapping.device)
        self.handle = hold.handle
        self.mapping = mapping
        self._holds: dict[Way, list[Hold]] = {way: [] for way in Way}
        self._resource = Resource()

    def access(self, device: Device) -> Access:
        return self.mapping.access_of.get(device, Access.NONE)

    def resource(self) -> Resource:
        return self._resource

    def keeper(self) -> Hold:
        """Something that keeps the exporter's block, and its handle, for as long as it lives."""
        return Hold(self.mapping.key[0], self.handle)

    def close(self) -> None:
        """Undo the opening of a handle. The last one waits for the devices that have access."""
        if sum(map(len, self._holds.values())) == 1 and self._holds[Way.HANDLE]:
            for device in list(self.mapping.access_of):
                device.drain()
        self._end(Way.HANDLE, self._pending())

    def free(self, stream: Stream | None) -> None:
        self._end(Way.POOL_POINTER, {} if stream is None else {stream: stream.tick()})

    def drop(self, stream: Stream, resource: Resource | None) -> None:
        self._end(Way.BUFFER, self._resource.uses() | {stream: stream.tick_quietly()})

    def reset(self) -> None:
        for way in (Way.HANDLE, Way.POOL_POINTER):
            while self._holds[way]:
                self._end(way, self._pending())

    def _pending(self) -> Clock:
        devices = list(self.mapping.access_of)
        return {stream: stream.count for device in devices for stream in device.streams()}

    def _end(self, way: Way, uses: Clock) -> None:
        with _lock:
            if not self._holds[way]:
                call = "hipIpcCloseMemHandle" if self._holds[Way.HANDLE] else "its free"
                raise InvalidValueError(f"{self!r} is imported, and ends only by {call}")
            hold = self._holds[way].pop()
            if not any(self._holds.values()):
                del _imports[self.handle.token]
                addresses.remove(self)
        release = partial(_release, self.mapping, hold, way is Way.BUFFER)
        if all_reached(uses):
            release()
        else:
            finalizers.after(uses, release)


def _release(mapping: ImportedMapping, hold: Hold, keep: bool) -> None:
    mapping_cache.give_back(mapping, keep)
    hold.release()


def open_block(handle: Handle, way: Way) -> Import:
    """Map the block that a handle names, or count one more opening of it."""
    hold = state.open_cell(handle)
    description = hold.ledger.description(handle.cell)
    uuid, on_host, offset, size = BLOCK.unpack_from(description)
    known = _imports.get(handle.token)
    device = find_device(uuid, on_host) if known is None else known.device
    memory_of(device)  # It listens for the reset.
    mapping = mapping_cache.take(hold, device, description[BLOCK.size :])
    with _lock:
        block = _imports.get(handle.token)
        if block is None:
            block = _imports[handle.token] = Import(hold, mapping, offset, size)
            addresses.add(block)
        if block.mapping is mapping:
            block._holds[way].append(hold)
            return block
    mapping_cache.give_back(mapping, False)  # Another thread opened it first, for another device.
    return open_block(handle, way)


def block_at(address: int) -> Import:
    block = addresses.find(address)
    if not isinstance(block, Import) or block.address != address:
        raise InvalidValueError(f"no imported memory starts at {address:#x}")
    return block


def find_device(uuid: bytes, on_host: bool) -> Device:
    """The exporter's device as this process numbers it. Any CPU device can stand for another."""
    devices = current.enter().device, *process.devices()
    for device in devices:
        if device.properties.uuid == uuid:
            return device
    for device in devices:
        if on_host and device.properties.portable_memory:
            return device
    raise DeviceError(
        f"the memory is on a {'CPU device' if on_host else 'GPU'} that this process does not have. "
        "Give both processes the same ANYHIP_DEVICES and HIP_VISIBLE_DEVICES"
    )
