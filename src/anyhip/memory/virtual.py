"""Memory that the program maps itself (VM-4 to VM-7).

One lock guards all reservations, mappings and reference counts. Nobody waits for a device under it.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from operator import attrgetter

from anyhip.backend.seam import Access, Physical
from anyhip.base.errors import InvalidValueError, OutOfMemoryError
from anyhip.base.lock import Lock
from anyhip.memory.device import memory_of, require_reach
from anyhip.runtime import process
from anyhip.runtime.device import Device
from anyhip.space import addresses
from anyhip.space.addresses import GRANULARITY
from anyhip.space.allocation import Allocation, Kind
from anyhip.space.mapping import map_and_grant, side_by_side

_lock = Lock()
_address = attrgetter("address")


class AllocationHandle:
    """Physical memory with no address. It lasts until its last release and its last unmap."""

    def __init__(self, device: Device, pieces: list[Physical], imported: bool = False) -> None:
        self.device = device
        self.pieces = pieces
        self.size = sum(piece.size for piece in pieces)
        self.handle_types = 0  # The ways in which the program may export it.
        self.on_end: Callable[[AllocationHandle], object] | None = None
        self._imported = imported
        self._has_contents = imported
        self._references = 1
        self._mappings = 0

    def release(self) -> None:
        with _lock:
            if not self._references:
                raise InvalidValueError("the allocation handle was already released")
            self._references -= 1
            self._end_if_unused()

    def export(self) -> list[tuple[int, int, int]]:
        """A new descriptor, an offset and a size for each piece."""
        with _lock:
            self._require_alive()
            self._has_contents = True
            return [(*self.device.backend.export(piece), piece.size) for piece in self.pieces]

    def _require_alive(self) -> None:
        if not self.pieces:
            raise InvalidValueError("the allocation handle was released")

    def _end_if_unused(self) -> None:
        if self._references or self._mappings:
            return
        pieces, self.pieces = self.pieces, []
        for piece in pieces:
            if self._imported:  # The exporter counts it.
                self.device.backend.release(piece)
            else:
                memory_of(self.device).budget.release(piece)
        if self.on_end is not None:
            self.on_end(self)

    def _front(self, size: int) -> list[Physical]:
        """The pieces that make up the first `size` bytes. A back end maps only whole pieces."""
        self._require_alive()
        if size < self.size and not self._has_contents:
            self._divide(size)
        front: list[Physical] = []
        for piece in self.pieces:
            front.append(piece)
            size -= piece.size
            if not size:
                return front
        raise InvalidValueError(
            f"a handle of {self.size} bytes maps whole, or as far as its first mapping went"
        )

    def _divide(self, size: int) -> None:
        budget = memory_of(self.device).budget
        front = budget.create(size)
        try:
            rest = budget.create(self.size - size)
        except BaseException:
            budget.release(front)
            raise
        old, self.pieces = self.pieces, [front, rest]
        for piece in old:
            budget.release(piece)


class Mapping(Allocation):
    """A handle's memory at an address."""

    def __init__(
        self, reservation: Reservation, address: int, size: int, handle: AllocationHandle
    ) -> None:
        super().__init__(address, size, Kind.DEVICE, handle.device)
        self.reservation = reservation
        self.handle = handle
        self.access_of: dict[Device, Access] = {}

    def access(self, device: Device) -> Access:
        return self.access_of.get(device, Access.NONE)

    def extent(self, address: int) -> int:
        """A copy may run on into adjoining mappings that allow as much."""
        end = self.address + self.size
        while (following := self.reservation.at(end)) is not None and all(
            following.access(device) >= access for device, access in list(self.access_of.items())
        ):
            end += following.size
        return end - address


class Reservation(Allocation):
    """Addresses for all devices. Only its mappings count as allocations."""

    def __init__(self, address: int, size: int) -> None:
        super().__init__(address, size, Kind.DEVICE, None)
        self.mappings: list[Mapping] = []  # By address. Replaced, never changed in place.

    def at(self, address: int) -> Mapping | None:
        mappings = self.mappings
        index = bisect_right(mappings, address, key=_address)
        found = mappings[index - 1] if index else None
        return found if found is not None and address < found.address + found.size else None


def create(device: Device, size: int) -> AllocationHandle:
    if not size or size % GRANULARITY:
        raise InvalidValueError(f"{size} is not a positive multiple of {GRANULARITY} bytes")
    return AllocationHandle(device, [memory_of(device).create(size)])


def reserve(size: int, alignment: int) -> int:
    if not size or size % GRANULARITY or alignment & (alignment - 1):
        raise OutOfMemoryError(
            f"a reservation is a positive multiple of {GRANULARITY} bytes, aligned to a power of "
            f"two, not {size} bytes aligned to {alignment}"
        )
    backends = [device.backend for device in process.devices()]
    address = addresses.reserve(backends, size, max(alignment, GRANULARITY))
    addresses.add(Reservation(address, size))
    return address


def unreserve(address: int, size: int) -> None:
    with _lock:
        reservation = _reservation(address, size)
        if size != reservation.size:
            raise InvalidValueError(f"the reservation there has {reservation.size} bytes")
        if reservation.mappings:
            raise InvalidValueError(f"unmap {reservation.mappings[0]!r} first")
        addresses.remove(reservation)
        addresses.unreserve(address)


def map_handle(address: int, size: int, handle: AllocationHandle) -> None:
    """Show the handle's first `size` bytes at a reserved address. No device has access yet."""
    if (address | size) % GRANULARITY:
        raise InvalidValueError(f"mappings start and end at multiples of {GRANULARITY} bytes")
    with _lock:
        reservation = _reservation(address, size)
        mappings = reservation.mappings
        index = bisect_right(mappings, address + size - 1, key=_address)
        if index and mappings[index - 1].address + mappings[index - 1].size > address:
            raise InvalidValueError(f"the range overlaps {mappings[index - 1]!r}")
        map_and_grant(handle.device.backend, side_by_side(address, handle._front(size)), {})
        handle._has_contents = True
        handle._mappings += 1
        mapping = Mapping(reservation, address, size, handle)
        reservation.mappings = [*mappings[:index], mapping, *mappings[index:]]


def unmap(address: int, size: int) -> None:
    """Remove whole mappings, once the work of every device that may use them has finished."""
    with _lock:
        users = {each for one in _whole(address, size) for each in (one.device, *one.access_of)}
    for device in users:
        device.drain()
    with _lock:
        for mapping in _whole(address, size):
            mapping.device.backend.unmap(mapping.address, mapping.size)
            reservation = mapping.reservation
            reservation.mappings = [each for each in reservation.mappings if each is not mapping]
            mapping.handle._mappings -= 1
            mapping.handle._end_if_unused()


def set_access(address: int, size: int, changes: list[tuple[Device, Access]]) -> None:
    with _lock:
        mappings = _whole(address, size)
        work = [(mapping, *change) for mapping in mappings for change in changes]
        work = [
            (each, device, access) for each, device, access in work if access != each.access(device)
        ]
        for mapping, device, _ in work:
            if device is not mapping.device:
                require_reach(device, mapping.device)
        for mapping, device, access in work:
            device.backend.grant(mapping.address, mapping.size, access)
            mapping.access_of[device] = access


def mapping_at(address: int) -> Mapping:
    mapping = addresses.find(address)
    if not isinstance(mapping, Mapping):
        raise InvalidValueError(f"no allocation handle is mapped at {address:#x}")
    return mapping


def retain(address: int) -> AllocationHandle:
    """The handle that is mapped at an address, with one more reference."""
    with _lock:
        handle = mapping_at(address).handle
        handle._references += 1
        return handle


def _reservation(address: int, size: int) -> Reservation:
    found = addresses.covering(address)
    if not isinstance(found, Reservation) or not 0 < size <= found.address + found.size - address:
        raise InvalidValueError(f"the {size} bytes at {address:#x} are not within one reservation")
    return found


def _whole(address: int, size: int) -> list[Mapping]:
    """The adjoining mappings that make up exactly this range."""
    mappings: list[Mapping] = []
    end = address
    while end < address + size or not mappings:
        mappings.append(mapping_at(end))
        end = mappings[-1].address + mappings[-1].size
    if mappings[0].address != address or end != address + size:
        raise InvalidValueError(f"the {size} bytes at {address:#x} are not whole mappings")
    return mappings
