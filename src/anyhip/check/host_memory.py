"""Pinned and managed memory under the checker: mapped for the program, and again for devices."""

from __future__ import annotations

from collections import Counter

from anyhip.backend.cpu.machine import usable_ram
from anyhip.base.lock import Lock
from anyhip.check import bindings
from anyhip.check.bindings import SLICE_BYTES
from anyhip.compiler.instrument.regions import DEVICE_START, HOST_START, in_host_region
from anyhip.space import addresses
from anyhip.space.pages import PAGE

_MARGIN = 1 << 40  # Keeps a biased pointer within the region of the memory that it is used for.
_MOST_IDLE, _IDLE_SHARE = 16 << 30, 64  # Bytes of idle slices, and their share of `ulimit -v`.


class TwinPages:
    """Hands out the region's addresses in turn, so that a freed one stays unused for long."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._next = HOST_START + _MARGIN
        self._users = Counter[int]()  # The allocations in each slice that has any.
        # Slices stay mapped for a while, so that a kernel which uses freed memory can go on.
        self._idle: dict[int, None] = {}  # The oldest first.

    def map_pages(self, size: int) -> int:
        length = _with_gap(size)
        if length > SLICE_BYTES and length > usable_ram():
            return 0
        with self._lock:
            address = self._next
            if address + length > DEVICE_START - _MARGIN:
                address = HOST_START + _MARGIN
            while taken := addresses.overlapping(address, length):
                address = taken[-1].address + _with_gap(taken[-1].size)
            try:
                self._hold(address, length)
            except OSError:
                return 0
            self._next = address + length
        bindings.open_pages(address, address + length)
        return address

    def adopt(self, address: int, size: int) -> None:
        """Take over the pages of a managed variable, if the C library put them in the region."""
        if in_host_region(address):
            with self._lock:
                self._hold(address, _with_gap(size))
            bindings.adopt_pages(address, address + addresses.round_up(size, PAGE))

    def unmap_pages(self, address: int, size: int) -> None:
        bindings.discard_pages(address, address + _with_gap(size))
        with self._lock:
            self._release(_slices(address, _with_gap(size)))

    def _hold(self, address: int, length: int) -> None:
        slices = _slices(address, length)
        for count, start in enumerate(slices):
            if start in self._idle:
                del self._idle[start]
            elif start not in self._users:
                try:
                    bindings.map_host_slice(start)
                except OSError:
                    self._release(slices[:count])
                    raise
            self._users[start] += 1

    def _release(self, slices: range) -> None:
        for start in slices:
            self._users[start] -= 1
            if not self._users[start]:
                del self._users[start]
                self._idle[start] = None
        limit = addresses.limit()
        room = _MOST_IDLE if limit is None else min(_MOST_IDLE, limit // _IDLE_SHARE)
        while len(self._idle) > max(room // SLICE_BYTES, 1):
            oldest = next(iter(self._idle))
            del self._idle[oldest]
            bindings.unmap_host_slice(oldest)


def _with_gap(size: int) -> int:
    return addresses.round_up(size, PAGE) + PAGE


def _slices(address: int, length: int) -> range:
    return range(address - address % SLICE_BYTES, address + length, SLICE_BYTES)
