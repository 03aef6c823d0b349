"""A pool's physical chunks, and the slots of its addresses at which they are mapped.

A chunk has one home, the slot through which blocks use it. When it moves, the old mapping stays:
pending work needs it, and moving back then costs no driver call.
"""

from __future__ import annotations

from typing import Any

from anyhip.backend.seam import Access, Physical
from anyhip.space.budget import Bank


class Chunk:
    def __init__(self, physical: Physical, claims: list[None]) -> None:
        self.physical = physical
        # One entry for each pool that maps the memory, in a list that they share.
        self.claims = claims
        self.home = 0  # Slots are known by their addresses.
        self.origin = 0  # Its first home, or a later one if that has gone to another chunk.
        self.slots: list[int] = []
        self.survey = 0  # The last search for room that found it idle.

    def memory(self) -> Physical:
        return self.physical


class Chunks:
    """The pool's lock guards it."""

    def __init__(self, bank: Bank, size: int, access_of: dict[Any, Access]) -> None:
        self.bank = bank
        self.size = size  # Of each chunk and slot.
        self.reserved = 0
        self.moves = 0
        self.mapped: dict[int, Chunk] = {}
        self.unwanted: list[Chunk] = []
        self._backend = bank.backend
        self._access_of = access_of

    def create(self) -> Chunk:
        return self.accept(Chunk(self.bank.create(self.size), [None]))

    def accept(self, chunk: Chunk) -> Chunk:
        self.reserved += self.size
        return chunk

    def give_away(self, chunk: Chunk) -> Chunk:
        """The same memory, for another pool. It stays mapped here until `forget`."""
        self.reserved -= self.size
        chunk.claims.append(None)
        return Chunk(chunk.physical, chunk.claims)

    def release(self, chunks: list[Chunk]) -> None:
        self.reserved -= self.size * len(chunks)
        self.forget(chunks)

    def forget(self, chunks: list[Chunk]) -> None:
        """Unmap chunks that no pending work uses here. The last pool to do so frees the memory.

        If the driver refuses, the next call goes on from there.
        """
        self.unwanted += chunks
        slots = []
        for chunk in self.unwanted:
            slots += chunk.slots
        self._unmap(sorted(slots))
        while self.unwanted:
            chunk = self.unwanted[-1]
            if chunk.claims:
                chunk.claims.pop()
            if not chunk.claims:
                self.bank.release(chunk.physical)
            self.unwanted.pop()

    def show(self, slots: list[int], chunks: list[Chunk]) -> None:
        """Map chunks at ascending slots that no work uses. A failure leaves those unmapped."""
        self._unmap([slot for slot in slots if slot in self.mapped])
        try:
            for slot, chunk in zip(slots, chunks, strict=True):
                self._backend.map(slot, chunk.physical)
                self.mapped[slot] = chunk
                chunk.slots.append(slot)
            for address, size in self.runs(slots):
                for device, access in self._access_of.items():
                    device.backend.grant(address, size, access)
        except BaseException:
            self._unmap([slot for slot in slots if slot in self.mapped])
            raise

    def grant(self, device: Any, access: Access) -> None:
        """Change a device's access to every mapping."""
        for address, size in self.runs(sorted(self.mapped)):
            device.backend.grant(address, size, access)

    def _unmap(self, slots: list[int]) -> None:
        for address, size in self.runs(slots):
            self._backend.unmap(address, size)
            for slot in range(address, address + size, self.size):
                chunk = self.mapped.pop(slot)
                chunk.slots.remove(slot)

    def runs(self, slots: list[int]) -> list[tuple[int, int]]:
        """Ascending slots as ranges: an address and a size each."""
        found: list[tuple[int, int]] = []
        start = end = 0
        for slot in slots:
            if slot != end:
                if end:
                    found.append((start, end - start))
                start = slot
            end = slot + self.size
        if end:
            found.append((start, end - start))
        return found
