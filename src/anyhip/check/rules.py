"""The rules: which accesses are findings."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from anyhip.backend.seam import Access as Permission
from anyhip.check.bindings import Bytes
from anyhip.check.blocks import Block, Blocks
from anyhip.check.findings import (
    AFTER_FREE,
    BEFORE_ALLOCATION,
    NO_ACCESS,
    OUT_OF_BOUNDS,
    RACE,
    Finding,
    Log,
)
from anyhip.check.history import Access, Site
from anyhip.check.order import Operation, Signals
from anyhip.compiler.instrument.access_kinds import ATOMIC, POLLS, SIGNALS, WRITES
from anyhip.runtime.device import Device

_NEAR = 1 << 20  # An access this far past a block's end is still told in terms of that block.
_MOST_HELD = 64  # Repeats of one suspect.


class Pointer(NamedTuple):
    """An address, and the live block that it pointed into when the kernel was submitted."""

    address: int
    block: Block


class Judge:
    """Operations come in the order in which they ended, which agrees with the promised order."""

    def __init__(self, blocks: Blocks, log: Log) -> None:
        self.oldest = 0  # The first ticket whose operation is still to be judged.
        self._blocks, self._log = blocks, log
        self._signals = Signals()
        self._has_polls = False
        self._suspects: list[Finding] = []  # Findings, unless a signal orders their two parties.
        self._held: dict[Hashable, list[Finding]] = {}  # That signal's writer may not have ended.

    def kernel_access(
        self, access: Access, device: Device, pointer: Pointer | None, faulted: bool
    ) -> list[tuple[Access, Block]]:
        """Returns it by block. The site's addresses were computed from the pointer."""
        operation, site, touched = access
        root = None if pointer is None else pointer.block
        if root is not None and root.start <= touched.start and touched.end <= root.end:
            parts: list[tuple[Block | None, Bytes]] = [(root, touched)]
        else:
            parts = list(self._blocks.split(touched, operation.ticket, faulted))
            if pointer is not None:
                parts = _overrun(pointer, touched) or parts
        needed = Permission.READ_WRITE if site.flags & WRITES else Permission.READ
        judged = []
        for block, part in parts:
            if block is None:
                self._out_of_bounds(access._replace(bytes=part), root)
                continue
            if block.access(device) < needed:
                self._log.add(Finding(NO_ACCESS, block, part, ((operation, site),)))
            judged.append((Access(operation, site, part), block))
            self.access(*judged[-1])
        return judged

    def _out_of_bounds(self, access: Access, root: Block | None) -> None:
        operation, site, touched = access
        below = self._blocks.below(touched.start)
        if root is None and below is not None and touched.start - below.end < _NEAR:
            root = below
        self._log.add(Finding(OUT_OF_BOUNDS, root, touched, ((operation, site),)))

    def access(self, access: Access, block: Block, host_has_met: bool = False) -> None:
        """With `host_has_met`, the host's accesses were compared with this one as they came."""
        operation, site, touched = access
        birth, death = block.birth, block.death
        self._has_polls |= bool(site.flags & POLLS)
        if birth is not None and not birth.precedes(operation):
            parties = (birth, None), (operation, site)
            self._suspects.append(Finding(BEFORE_ALLOCATION, block, touched, parties))
        if death is not None:
            self.before_free(access, block, death)
        for other in block.history.unordered(operation, self.oldest):
            if not (host_has_met and other.operation.track is None):
                self.meet(other, access, block)
        block.history.add(access, self.oldest)
        if block.is_compared and site.flags & WRITES:
            block.written |= touched

    def before_free(self, access: Access, block: Block, death: Operation) -> None:
        operation, site, touched = access
        waits = death.what == "drop" and operation.ticket < death.ticket
        if not (waits or operation.precedes(death)):
            parties = (operation, site), (death, None)
            self._suspects.append(Finding(AFTER_FREE, block, touched, parties))

    def freed(self, block: Block, death: Operation) -> None:
        for access in block.history.unordered(death, self.oldest):
            self.before_free(access, block, death)

    def refused(self, call: Operation, touched: Bytes, block: Block, death: Operation) -> None:
        self._log.add(Finding(AFTER_FREE, block, touched, ((call, None), (death, None))))

    def changed_under(self, access: Access, host: Operation, changed: Bytes, block: Block) -> None:
        """The host wrote these bytes after the access was submitted, and before passing it."""
        self.meet(access, Access(host, Site(WRITES), changed), block)

    def meet(self, one: Access, other: Access, block: Block) -> None:
        """Compare two accesses to a block."""
        if not (one.site.flags | other.site.flags) & WRITES:
            return
        if one.operation.ticket > other.operation.ticket:
            one, other = other, one
        common = one.bytes & other.bytes
        if not common or one.operation.precedes(other.operation):
            return
        is_signal = False
        for writer, waiter in (one, other), (other, one):
            if _signals(writer, waiter):
                self._signals.add(writer.operation, waiter.operation)
                is_signal = True
        if not (is_signal or one.site.flags & other.site.flags & ATOMIC):
            parties = (one.operation, one.site), (other.operation, other.site)
            self._suspects.append(Finding(RACE, block, common, parties))

    def decide(self, all_ended: bool) -> None:
        """Report the suspects that no signal clears, or could still clear."""
        if all_ended and self._held:
            self._suspects[:0] = [each for held in self._held.values() for each in held]
            self._held.clear()
        for suspect in self._suspects:
            (first, _), (second, _) = suspect.parties
            link = self._signals.link
            if link(first, second) or (suspect.kind == RACE and link(second, first)):
                continue
            if all_ended or not self._has_polls:
                self._log.add(suspect)
            elif len(held := self._held.setdefault(suspect.key(), [])) < _MOST_HELD:
                held.append(suspect)
        self._suspects.clear()


def _overrun(pointer: Pointer, touched: Bytes) -> list[tuple[Block | None, Bytes]]:
    """The bytes inside and outside its block, unless it may be meant for another.

    End pointers and biased ones, such as `x - 1`, point into blocks that they never touch.
    """
    block = pointer.block
    inside = touched & Bytes(block.start, block.end - block.start)
    if inside and not block.may_adjoin:
        return [(block, inside), (None, touched - inside)]
    return [(None, touched)] if pointer.address == block.start and block.has_gap else []


def _signals(writer: Access, waiter: Access) -> bool:
    if waiter.operation.track is None and not waiter.site.flags & WRITES:
        return bool(writer.site.flags & SIGNALS)  # Nothing shows whether the host is polling.
    return bool(waiter.site.flags & POLLS and writer.site.flags & WRITES)
