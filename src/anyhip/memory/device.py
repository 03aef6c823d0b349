"""A device's memory as a whole: its pools, its peers and plain allocation."""

from __future__ import annotations

from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from typing import Protocol, TypeVar

from anyhip.backend.seam import Access, Physical
from anyhip.base.errors import DeviceError, Error, InvalidValueError, OutOfMemoryError, Status
from anyhip.base.lock import Lock
from anyhip.base.settings import Topic, settings
from anyhip.memory.pool.pool import KEEP_ALL, MemoryPool, release_excess
from anyhip.memory.pool.shortage import reclaim_and_retry
from anyhip.runtime import finalizers
from anyhip.runtime.device import Device
from anyhip.runtime.observers import OBSERVERS
from anyhip.runtime.stream import Stream
from anyhip.space import addresses
from anyhip.space.addresses import GRANULARITY
from anyhip.space.allocation import Allocation, Kind
from anyhip.space.budget import MemoryBudget, format_size

T = TypeVar("T")

_LARGEST_CHUNK = 32 << 20
_MOST_CACHED = 1 << 30  # Idle bytes that plain allocation keeps, on a large device.
# On a GPU this large, blocks too large to be kept get huge chunks while half of it is free.
_ROOMY, _HUGE_CHUNK = 16 << 30, 512 << 20
# Beside a chunk's own mapping there are its old ones, and those of other pools and devices.
_MAPPINGS_PER_CHUNK = 6
_HIDE_PEERS = 2  # A bit of HIP_FORCE_P2P_HOST.


class Holder(Protocol):
    """Something that reserves a device's memory, and can give back what is idle (POOL-16)."""

    @property
    def name(self) -> str: ...

    @property
    def used(self) -> int: ...

    @property
    def reserved(self) -> int: ...

    def reclaim(self, wait: bool) -> None:
        """Release idle memory. With `wait`, also that whose free has yet to execute."""


class DeviceMemory:
    """Get it from `memory_of`. Its lists are read through copies, so that none needs a lock."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.budget = MemoryBudget(device.backend)
        self.holders: list[Holder] = []
        self.pools: list[MemoryPool] = []
        self.on_shortage: list[Callable[[], None]] = []  # Each frees what it can, without waiting.
        self._peer_lock = Lock()
        self.most_chunks = device.properties.max_mappings // _MAPPINGS_PER_CHUNK or KEEP_ALL
        # Plain allocations are few and large, and the driver charges by the chunk.
        chunk = 1 << (self.budget.limit >> 10).bit_length() >> 1
        self.plain = self.create_pool("hipMalloc", KEEP_ALL, chunk=min(chunk, _LARGEST_CHUNK))
        self._plain_pools = [self.plain]
        if self.budget.limit >= _ROOMY and not device.properties.host_visible:
            self._plain_pools.append(self.create_pool("large hipMalloc", KEEP_ALL, 0, _HUGE_CHUNK))
        self.default_pool = self.current_pool = self.create_pool("default pool", 0)
        self.array_pool = self.create_pool("array pool", KEEP_ALL)
        self._cached = min(self.budget.limit // 8, _MOST_CACHED)
        device.on_synchronize.append(partial(release_excess, self.pools))
        device.on_reset.append(self._reset)

    def create_pool(
        self, name: str, threshold: int, max_size: int = 0, chunk: int = GRANULARITY
    ) -> MemoryPool:
        # Each chunk may need a mapping of its own, so a large pool has larger chunks.
        least = min(max_size or KEEP_ALL, self.budget.limit) // self.most_chunks
        chunk = max(chunk, GRANULARITY, 1 << least.bit_length())
        pool = MemoryPool(self, name, threshold, max_size, chunk)
        self.pools.append(pool)
        self.holders.append(pool)
        return pool

    def destroy_pool(self, pool: MemoryPool) -> None:
        """Destroy a pool without waiting (POOL-3)."""
        if pool is self.default_pool:
            raise InvalidValueError("a device's default pool cannot be destroyed")
        if pool is self.current_pool:
            self.current_pool = self.default_pool
        pool.destroy()

    def forget(self, pool: MemoryPool) -> None:
        """A destroyed pool has released its last chunk."""
        try:
            self.pools.remove(pool)
        except ValueError:  # Another thread saw it first.
            return
        self.holders.remove(pool)

    def _reset(self) -> None:
        for pool in self._plain_pools:
            for block in pool.blocks():
                block.free(None)
        for allocation in addresses.ranges():
            if allocation.device is self.device and isinstance(allocation, Resettable):
                allocation.reset()
        for memory in list(_memories.values()):
            if memory is not self:
                memory._set_plain_access(self.device, Access.NONE)
        self.current_pool = self.default_pool
        self.reclaim(False)

    # Allocating

    def allocate(self, size: int) -> Allocation:
        """Plain device memory, which any stream may use at once."""
        if size > self.budget.limit:
            raise self.exhausted(size)
        is_large = size > _MOST_CACHED and self.budget.available() - size > self.budget.limit // 2
        first, last = self._plain_pools[-1 if is_large else 0], self._plain_pools[-1]
        try:
            return first.allocate(size, None)
        except OutOfMemoryError:  # The rest of a huge chunk may still have room.
            block = None if first is last else last.try_allocate(size, None, [])
            if block is None:
                raise
        for observer in OBSERVERS:
            observer.allocated(block, None)
        return block

    def create(self, size: int) -> Physical:
        """Physical memory outside any pool."""
        return self.with_room(partial(self.budget.create, size), size)

    def with_room(self, attempt: Callable[[], T], size: int) -> T:
        """Take memory outside any pool. The caller holds no lock that a holder takes."""
        with suppress(OutOfMemoryError):
            return attempt()
        if size > self.obtainable():
            raise self.exhausted(size)
        return reclaim_and_retry(attempt, size, [self])

    def reclaim(self, wait: bool, spared: Container[Holder] = ()) -> None:
        """Take back the idle memory of every holder but the spared ones."""
        for holder in self.holders.copy():
            if holder not in spared:
                holder.reclaim(wait)

    def freed(self) -> None:
        """After a plain free: keep some idle memory, so that the next call needs no driver."""
        for pool in self._plain_pools:
            pool.trim(pool.used + self._cached if pool is self.plain else 0)

    def available(self) -> int:
        """The bytes that are in no allocation, pool or heap, less `HIP_HIDDEN_FREE_MEM`."""
        free = self.budget.available() + self.plain.reserved - self.plain.used
        for pool in self._plain_pools[1:]:  # Only their whole chunks can serve any allocation.
            free += pool.idle_chunks() * pool.chunk_size
        return max(free - self.device.backend.heap_used() - settings().hidden_memory, 0)

    def obtainable(self) -> int:
        """No allocation can get more than this."""
        for listener in self.on_shortage:
            listener()
        finalizers.drain()
        for pool in self.pools.copy():
            pool.trim(KEEP_ALL)  # Chunks that it gave away may be free by now.
        return self.budget.available() + self._idle()

    def _idle(self) -> int:
        return sum(holder.reserved - holder.used for holder in self.holders.copy())

    def exhausted(self, size: int) -> OutOfMemoryError:
        reserved = self.budget.committed
        live = reserved - self._idle()
        allowed = addresses.limit()
        remedy = "" if allowed is None else f", or raise ulimit -v from {format_size(allowed)}"
        return OutOfMemoryError(
            f"{self.device!r} has no room for {format_size(size)}: of its "
            f"{format_size(self.budget.limit)}, {format_size(live)} is live, "
            f"{format_size(reserved)} is reserved and {format_size(self.budget.available())} is "
            f"free. Free some memory, or synchronize so that pending frees finish{remedy}"
        )

    # Peers

    def open_to(self, device: Device) -> None:
        """Let another device use present and future plain memory (COPY-4)."""
        require_reach(device, self.device)
        with self._peer_lock:
            if device in self.plain.access_of:
                raise Error(
                    f"{device!r} already has access to {self.device!r}",
                    Status.hipErrorPeerAccessAlreadyEnabled,
                )
            self._set_plain_access(device, Access.READ_WRITE)
        self._log_peer(device, "enabled")

    def close_to(self, device: Device) -> None:
        with self._peer_lock:
            if device is self.device or device not in self.plain.access_of:
                raise Error(
                    f"{device!r} has no access to {self.device!r} to give up",
                    Status.hipErrorPeerAccessNotEnabled,
                )
            self._set_plain_access(device, Access.NONE)
        self._log_peer(device, "disabled")

    def _set_plain_access(self, device: Device, access: Access) -> None:
        for pool in self._plain_pools:
            pool.set_access(device, access)

    def _log_peer(self, device: Device, change: str) -> None:
        ordinals = f"device {device.ordinal} to device {self.device.ordinal}"
        settings().log(Topic.MEM, f"peer access of {ordinals} {change}")


class Resettable(Allocation):
    """A range that ends when its device is reset."""

    def reset(self) -> None:
        raise NotImplementedError


_lock = Lock()
_memories: dict[Device, DeviceMemory] = {}


def memory_of(device: Device) -> DeviceMemory:
    memory = _memories.get(device)
    if memory is None:
        with _lock:
            memory = _memories.get(device)
            if memory is None:
                memory = _memories[device] = DeviceMemory(device)
    return memory


def can_reach(device: Device, owner: Device) -> bool:
    """Whether a device can be given access to another's memory (COPY-4, DBG-7)."""
    hidden = settings().force_p2p_host & _HIDE_PEERS
    return device is not owner and not hidden and device.backend.reaches(owner.backend)


def require_reach(device: Device, owner: Device) -> None:
    if not can_reach(device, owner):
        raise DeviceError(f"{device!r} cannot be given access to the memory of {owner!r}")


def set_pool_access(pool: MemoryPool, changes: list[tuple[Device, Access]]) -> None:
    """Set devices' access to a pool's present and future blocks (POOL-13)."""
    for device, access in changes:
        if device is pool.device:
            if access != Access.READ_WRITE:
                raise DeviceError(f"{device!r} always has full access to its own pool")
        elif access:
            require_reach(device, pool.device)
    for device, access in changes:
        pool.set_access(device, access)


def allocation_at(address: int) -> Allocation:
    """The live allocation that starts at an address."""
    allocation = addresses.allocation_around(address)
    if allocation is None or allocation.address != address:
        inside = "" if allocation is None else f": it points into {allocation!r}"
        raise InvalidValueError(f"no live allocation starts at {address:#x}{inside}")
    return allocation


def free(address: int) -> None:
    """Free an allocation once all work of the device that owns it has finished (STR-3)."""
    allocation = allocation_at(address)
    identity = allocation.identity()
    device = allocation.device
    device.drain()
    if allocation.identity() != identity:
        raise InvalidValueError(f"another thread freed the memory at {address:#x} first")
    allocation.free(None)
    if allocation.kind is Kind.DEVICE:
        memory_of(device).freed()


def free_async(address: int, stream: Stream) -> None:
    """Free device memory in the stream's order, without blocking (POOL-2)."""
    allocation = allocation_at(address)
    if stream.capture is not None:
        stream.capture.free(stream, allocation)
    else:
        allocation.free(stream)
