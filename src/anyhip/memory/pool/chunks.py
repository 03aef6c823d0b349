"""A pool's physical chunks, and the slots of its addresses at which they are mapped.

A chunk has one home, the slot through which blocks use it. When it moves, the old mapping stays:
pending work needs it, and moving back then costs no driver call.
"""

from __future__ import annotations

from typing import Any

from anyhip.backend.seam import Access, Physical
from anyhip.space.budget import MemoryBudget
from anyhip.space.mapping import grant, map_and_grant, runs


class Chunk:
    def __init__(self, physical: Physical, mappers: set[Chunk]) -> None:
        self.physical = physical
        self.mappers = mappers  # All chunks of this memory, of any pool. They share the set.
        mappers.add(self)
        self.home = 0  # Slots are known by their addresses.
        self.origin = 0  # Where regrouping puts it: its first home, unless another took that.
        self.slots: list[int] = []  # Everywhere that it is mapped.
        self.search_id = 0  # The last search for room that found it idle.

    def memory(self) -> Physical:
        return self.physical


class Chunks:
    """The pool's lock guards it."""

    def __init__(self, budget: MemoryBudget, size: int, access_of: dict[Any, Access]) -> None:
        self.budget = budget
        self.size = size  # Of each chunk and slot.
        self.reserved = 0
        self.moves = 0
        self.mapped: dict[int, Chunk] = {}
        self.unwanted: list[Chunk] = []  # Still to be unmapped, because a driver call failed.
        self._backend = budget.backend
        self._access_of = access_of

    def create(self) -> Chunk:
        return self.accept(Chunk(self.budget.create(self.size), set()))

    def accept(self, chunk: Chunk) -> Chunk:
        self.reserved += self.size
        return chunk

    def donate(self, chunk: Chunk) -> Chunk:
        """The same memory, for another pool. It stays mapped here until `forget`."""
        self.reserved -= self.size
        return Chunk(chunk.physical, chunk.mappers)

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
        self._unmap(slots)
        while self.unwanted:
            chunk = self.unwanted[-1]
            chunk.mappers.discard(chunk)
            if not chunk.mappers:
                self.budget.release(chunk.physical)
            self.unwanted.pop()

    def map_at(self, slots: list[int], chunks: list[Chunk]) -> None:
        """Map chunks at ascending slots that no work uses. A failure leaves those unmapped."""
        self._unmap([slot for slot in slots if slot in self.mapped])
        map_and_grant(
            self._backend,
            zip(slots, [chunk.physical for chunk in chunks], strict=True),
            self._access_of,
        )
        for slot, chunk in zip(slots, chunks, strict=True):
            self.mapped[slot] = chunk
            chunk.slots.append(slot)

    def grant(self, device: Any, access: Access) -> None:
        """Change a device's access to every mapping."""
        grant(runs(list(self.mapped), self.size), {device: access})

    def unmap_old(self, address: int, size: int) -> None:
        """Remove the mappings in a range from which all chunks have moved, and no work uses."""
        self._unmap(
            [slot for slot in range(address, address + size, self.size) if slot in self.mapped]
        )

    def _unmap(self, slots: list[int]) -> None:
        for address, size in runs(slots, self.size):
            self._backend.unmap(address, size)
            for slot in range(address, address + size, self.size):
                chunk = self.mapped.pop(slot)
                chunk.slots.remove(slot)
