"""A pool as a file descriptor, and its blocks as 64 bytes (IPC-7, IPC-8)."""

from __future__ import annotations

import os
from struct import Struct
from weakref import WeakSet

from anyhip.backend.seam import Access
from anyhip.base import memfd
from anyhip.base.errors import InvalidValueError
from anyhip.ipc import exports, imports, state
from anyhip.ipc.handles import VERSION, Handle
from anyhip.ipc.imports import Import, Way
from anyhip.ipc.transport import system
from anyhip.memory.device import can_reach, memory_of
from anyhip.memory.pool.pool import MemoryPool
from anyhip.runtime import process
from anyhip.runtime.device import Device
from anyhip.runtime.stream import Stream
from anyhip.space import addresses
from anyhip.space.addresses import GRANULARITY
from anyhip.space.allocation import Allocation

_MAGIC = b"anyhip pool %03d\0" % VERSION
# The magic, the exporter, the pool's tag, its device's UUID and whether that is a CPU.
_HEADER = Struct("<16s12s8s16s?")
_GRANT = Struct("<16sB")  # One for each device with access.
_MOST_BYTES = 4096
_SEALS = memfd.SHRINK | memfd.GROW | memfd.WRITE | memfd.SEAL

_tags: dict[MemoryPool, bytes] = {}


class ImportedPool(MemoryPool):
    """It has no memory of its own. It starts with the access that the pool had at its export."""

    def __init__(self, device: Device, owner: bytes, tag: bytes) -> None:
        MemoryPool.__init__(self, memory_of(device), "imported pool", 0, 0, GRANULARITY)
        self._identity = owner, tag
        self._blocks: WeakSet[Import] = WeakSet()

    def allocate(self, size: int, stream: Stream | None) -> Allocation:
        raise InvalidValueError("only the process that made a pool can allocate from it")

    def open(self, handle: Handle) -> Import:
        if (handle.owner, handle.pool) != self._identity:
            raise InvalidValueError("the pointer was exported from another pool")
        block = imports.open_block(handle, Way.POOL_POINTER)
        try:
            for device, access in list(self.access_of.items()):
                block.mapping.grant(device, access)
        except BaseException:
            block.free(None)
            raise
        self._blocks.add(block)
        return block

    def set_access(self, device: Device, access: Access) -> None:
        for block in list(self._blocks):
            if addresses.find(block.address) is block and device is not block.device:
                block.mapping.grant(device, access)
        MemoryPool.set_access(self, device, access)


def _tag(pool: MemoryPool) -> bytes:
    if pool not in _tags:
        for other in list(_tags):
            if other.destroyed and not other.used:
                _tags.pop(other, None)
    return _tags.setdefault(pool, os.urandom(8))


def export_pool(pool: MemoryPool) -> int:
    """A new descriptor, which the caller owns. It only names the pool, and holds no memory."""
    properties = pool.device.properties
    owner = state.exporter().owner
    data = _HEADER.pack(_MAGIC, owner, _tag(pool), properties.uuid, properties.portable_memory)
    for device, access in list(pool.access_of.items()):
        data += _GRANT.pack(device.properties.uuid, access)
    with system("export the pool"):
        descriptor = memfd.create("anyhip-pool")
        try:
            os.write(descriptor, data)
            memfd.seal(descriptor, _SEALS)
        except OSError:
            os.close(descriptor)
            raise
    return descriptor


def import_pool(descriptor: int) -> ImportedPool:
    """The pool that `export_pool` named. The caller keeps the descriptor."""
    try:
        sealed = memfd.is_sealed(descriptor, _SEALS)
        data = os.pread(descriptor, _MOST_BYTES, 0) if sealed else b""
    except (OSError, ValueError, OverflowError):
        data = b""
    grants = data[_HEADER.size :]
    if not (data.startswith(_MAGIC) and grants) or len(grants) % _GRANT.size:
        raise InvalidValueError(f"descriptor {descriptor} is not an exported pool of this anyhip")
    _, owner, tag, uuid, on_host = _HEADER.unpack_from(data)
    pool = ImportedPool(imports.find_device(uuid, on_host), owner, tag)
    access_of = dict(_GRANT.iter_unpack(grants))
    for device in process.devices():
        access = access_of.get(device.properties.uuid)
        if access in (Access.READ, Access.READ_WRITE) and can_reach(device, pool.device):
            pool.set_access(device, Access(access))
    return pool


def export_pointer(address: int) -> Handle:
    pool = exports.pool_of(addresses.find(address))
    if pool is None or not pool.handle_types:
        raise InvalidValueError(f"{address:#x} is in no block of a pool that can be exported")
    return exports.export(address)._replace(pool=_tag(pool))
