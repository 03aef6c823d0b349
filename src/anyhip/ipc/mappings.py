"""Another process's chunks, mapped here. Blocks that lie in the same chunks share one mapping."""

from __future__ import annotations

from functools import partial
from struct import Struct
from typing import NamedTuple

from anyhip.backend.seam import Access, Physical
from anyhip.base.lock import Lock
from anyhip.ipc import transport
from anyhip.ipc.handles import gone
from anyhip.ipc.ledger import Hold, Ledger
from anyhip.memory.device import require_reach
from anyhip.runtime.device import Device
from anyhip.space import addresses
from anyhip.space.mapping import map_and_grant, side_by_side

PIECE = Struct("<qQQQ")

_MOST_IDLE = 64
_IDLE_SHARE = 64  # Idle mappings may keep this fraction of a device's memory alive.


class Piece(NamedTuple):
    """Physical memory of the exporter's. No other memory of that process is ever described so."""

    descriptor: int  # In the exporter, or -1.
    offset: int
    size: int
    serial: int


Key = tuple[Ledger, Device, bytes]


class ImportedMapping:
    """Maps packed pieces side by side, for the device that owns them."""

    def __init__(self, hold: Hold, device: Device, packed: bytes) -> None:
        pieces = [Piece(*fields) for fields in PIECE.iter_unpack(packed)]
        self.key: Key = hold.ledger, device, packed
        self.device = device
        self.size = sum(piece.size for piece in pieces)
        self.users = 0
        self.access_of = {device: Access.READ_WRITE}
        self._physicals: list[Physical] = []
        self._is_mapped = False
        self.address = addresses.reserve([device.backend], self.size)
        try:
            numbers = [piece.descriptor for piece in pieces]
            transport.fetch_pieces(hold.handle, numbers, partial(self._add, pieces))
            if not hold.ledger.has_owner():  # Its process number may have been another's by then.
                raise gone(hold.handle)
            places = side_by_side(self.address, self._physicals)
            map_and_grant(device.backend, places, self.access_of)
            self._is_mapped = True
        except BaseException:
            self.close()
            raise

    def _add(self, pieces: list[Piece], index: int, descriptor: int) -> None:
        piece = pieces[index]
        self._physicals.append(self.device.backend.adopt(descriptor, piece.offset, piece.size))

    def grant(self, device: Device, access: Access) -> None:
        if access != self.access_of.get(device, Access.NONE):
            if device is not self.device:
                require_reach(device, self.device)
            device.backend.grant(self.address, self.size, access)
            self.access_of[device] = access

    def close(self) -> None:
        backend = self.device.backend
        if self._is_mapped:
            backend.unmap(self.address, self.size)
        for physical in self._physicals:
            backend.release(physical)
        addresses.unreserve(self.address)


class MappingCache:
    """Pools send the same chunks again and again, so a few idle mappings stay mapped."""

    def __init__(self) -> None:
        self._lock = Lock()  # Guards both collections, and each mapping's `users`.
        self._open: dict[Key, ImportedMapping] = {}
        self._idle: dict[ImportedMapping, None] = {}  # The oldest first.

    def take(self, hold: Hold, device: Device, packed: bytes) -> ImportedMapping:
        made = None
        while True:
            with self._lock:
                mapping = self._open.get((hold.ledger, device, packed), made)
                if mapping is not None:
                    self._open[mapping.key] = mapping
                    self._idle.pop(mapping, None)
                    mapping.users += 1
                    break
            made = ImportedMapping(hold, device, packed)
            hold.ledger.on_close = partial(self.close_idle, hold.ledger)
        if made is not None and made is not mapping:  # Another thread was faster.
            made.close()
        return mapping

    def give_back(self, mapping: ImportedMapping, keep: bool) -> None:
        """No pending work uses it on this user's behalf."""
        limit = mapping.device.properties.memory // _IDLE_SHARE
        with self._lock:
            mapping.users -= 1
            if mapping.users:
                return
            self._idle[mapping] = None
            surplus = [mapping]
            if keep and mapping.size <= limit:
                surplus, idle = list(self._idle), 0
                for _ in range(min(_MOST_IDLE, len(surplus))):
                    idle += surplus[-1].size
                    if idle > limit:
                        break
                    surplus.pop()
            self._forget(surplus)
        for each in surplus:
            each.close()

    def close_idle(self, ledger: Ledger | None = None) -> None:
        """Unmap the idle mappings of one exporter, or of all."""
        with self._lock:
            surplus = [each for each in self._idle if ledger in (None, each.key[0])]
            self._forget(surplus)
        for each in surplus:
            each.close()

    def _forget(self, surplus: list[ImportedMapping]) -> None:
        for mapping in surplus:
            del self._idle[mapping], self._open[mapping.key]


mapping_cache = MappingCache()
