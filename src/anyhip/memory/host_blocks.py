"""Allocating pinned memory, and managed memory that does not migrate.

Small blocks share slabs. Pages of their own would cost each a system call, a driver call and one of
the process's limited mappings.
"""

from __future__ import annotations

from anyhip.base.errors import InvalidValueError
from anyhip.base.lock import Lock
from anyhip.memory.device import Resettable, memory_of
from anyhip.memory.host import HostMemory, forget, map_pinned, unmap
from anyhip.runtime.device import Device
from anyhip.runtime.hooks import HOOKS
from anyhip.runtime.observers import OBSERVERS
from anyhip.runtime.stream import Stream
from anyhip.space import addresses, pages
from anyhip.space.allocation import Allocation, Kind

_SLAB = 2 << 20
_LARGEST_SHARING, _LARGEST_UNCLEARED = 128 << 10, 1 << 20
_MANAGED_STRIDE = 512  # The least. Pinned blocks start at a page.
_PINNED = Kind.PINNED

_lock = Lock()  # Guards `_with_room`, and every slab's blocks. It is held while a slab is made.
# By device, whether they are pinned, and stride.
_with_room: dict[tuple[Device, bool, int], dict[HostSlab, None]] = {}


def allocate(
    size: int, device: Device, kind: Kind = Kind.PINNED, flags: int = 0, zeroed: bool = True
) -> Allocation:
    """New memory, which lasts until it is freed or the device is reset."""
    memory_of(device)  # It listens for the reset.
    memory: Allocation
    largest = _LARGEST_SHARING if zeroed else _LARGEST_UNCLEARED
    if size <= largest and HOOKS.host_pages is pages:  # A tool watches whole pages.
        memory = _take(size, device, kind)
    else:
        memory = HostMemory(map_pinned(size, device, HOOKS.host_pages), size, kind, device)
        addresses.add(memory)
    memory.flags = flags
    for observer in OBSERVERS:
        observer.allocated(memory, None)
    return memory


def _take(size: int, device: Device, kind: Kind) -> SlabBlock:
    stride = pages.PAGE if kind is _PINNED else _MANAGED_STRIDE
    while stride < size:
        stride *= 2
    _lock.acquire()
    try:
        slabs = _with_room.setdefault((device, kind is _PINNED, stride), {})
        slab = slabs.popitem()[0] if slabs else HostSlab(device, kind, stride)
        return slab.take(size)
    finally:
        _lock.release()


class HostSlab(Resettable):
    """Places of one size, each for one block."""

    def __init__(self, device: Device, kind: Kind, stride: int) -> None:
        Resettable.__init__(self, map_pinned(_SLAB, device), _SLAB, kind, device)
        self._stride = stride
        self._with_room = _with_room[device, kind is _PINNED, stride]
        self._blocks: dict[int, SlabBlock] = {}
        self._vacant = list(reversed(range(self.address, self.address + _SLAB, stride)))
        addresses.add(self)

    def at(self, address: int) -> Allocation | None:
        block = self._blocks.get(address - (address - self.address) % self._stride)
        return block if block is not None and address < block.address + block.size else None

    def live_size(self) -> int:
        return sum(block.size for block in list(self._blocks.values()))

    def take(self, size: int) -> SlabBlock:
        block = SlabBlock(self, self._vacant.pop(), size)
        self._blocks[block.address] = block
        if self._vacant:
            self._with_room[self] = None
        if size <= _LARGEST_SHARING:
            pages.clear(block.address, size)
        return block

    def give_back(self, block: SlabBlock) -> None:
        """An empty slab ends, unless no other has room."""
        _lock.acquire()
        try:
            if self._blocks.get(block.address) is not block:
                raise InvalidValueError(f"the memory at {block.address:#x} is already free")
            del self._blocks[block.address]
            self._vacant.append(block.address)
            self._with_room[self] = None
            is_surplus = not self._blocks and len(self._with_room) > 1
            if is_surplus:
                del self._with_room[self]
        finally:
            _lock.release()
        for observer in OBSERVERS:
            observer.freed(block, None, False)
        if is_surplus:
            self._end()

    def reset(self) -> None:
        with _lock:
            self._with_room.pop(self, None)
            blocks, self._blocks = self._blocks, {}
        for observer in OBSERVERS:
            for block in blocks.values():
                observer.freed(block, None, False)
        self._end()

    def _end(self) -> None:
        forget(self)
        unmap(self.address, _SLAB)


class SlabBlock(Allocation):
    def __init__(self, slab: HostSlab, address: int, size: int) -> None:
        Allocation.__init__(self, address, size, slab.kind, slab.device)
        self._slab = slab

    def free(self, stream: Stream | None) -> None:
        if stream is not None:
            Allocation.free(self, stream)
        self._slab.give_back(self)
