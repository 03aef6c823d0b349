"""What a program has said about the pages of managed memory.

Managed memory is host memory that never migrates, so advice is only kept, to be reported back.
"""

from __future__ import annotations

from collections.abc import Hashable
from weakref import WeakKeyDictionary

from anyhip.space.allocation import Allocation
from anyhip.space.pages import PAGE

# For each allocation and topic, one byte a page. Zero is the default.
_tables: WeakKeyDictionary[Allocation, dict[Hashable, bytearray]] = WeakKeyDictionary()


class Pages:
    """The pages that a range of one managed allocation touches."""

    def __init__(self, allocation: Allocation, address: int, size: int) -> None:
        base = allocation.address // PAGE
        self._table = _tables.setdefault(allocation, {})
        self._total = (allocation.address + allocation.size - 1) // PAGE + 1 - base
        self._first = address // PAGE - base
        self._end = (address + size - 1) // PAGE + 1 - base

    def set(self, topic: Hashable, value: int) -> None:
        if topic not in self._table:
            self._table.setdefault(topic, bytearray(self._total))
        self._table[topic][self._first : self._end] = bytes([value]) * (self._end - self._first)

    def common(self, topic: Hashable) -> int | None:
        """The value that all the pages have, if they agree."""
        values = self._table.get(topic)
        if values is None:
            return 0
        first = values[self._first]
        agree = values.count(first, self._first, self._end) == self._end - self._first
        return first if agree else None
