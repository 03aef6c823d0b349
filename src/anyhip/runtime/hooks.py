"""The ways in which a tool, such as the checker, may change how the runtime works.

A tool that only watches needs none of them: see `observers.py`. Graphs have theirs in
`graph/hooks.py`. A tool sets hooks while the runtime starts, and they then stay as they are.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from anyhip.backend.seam import Pages
from anyhip.space import pages


@dataclass(slots=True)
class Hooks:
    # Clocks and `Observer.passed` give exactly the order that the API promises. Otherwise the
    # runtime skips reports that it has no use for, and counts on waits that a GPU need not make.
    exact_order: bool = False
    # Bytes that pools leave unused after an allocation, so that an overrun lands in no other.
    pool_gap: int = 0
    # Where the program's pinned and managed memory comes from.
    host_pages: Pages = pages
    # Where a CPU device's own code finds the program's memory, if not at the program's address.
    device_address: Callable[[int], int] | None = None
    # Called when a thread changes its current device, or gives up its context.
    current_changed: Callable[[], None] = lambda: None


HOOKS = Hooks()
