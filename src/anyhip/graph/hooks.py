"""The ways in which a tool, such as the checker, may change how graphs are built and run."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from anyhip.base.commands import Run
    from anyhip.graph.work import Work
    from anyhip.runtime.device import Device
    from anyhip.runtime.stream import Stream


class Runner(Protocol):
    """Runs an executable's nodes. `Schedule` is the usual one, and documents the methods."""

    def whole(self, device: Device) -> Run | None: ...

    def launch(self, stream: Stream) -> None: ...

    def patch(self, changes: Mapping[int, Work], disabled: Collection[int]) -> bool: ...

    def close(self) -> None: ...


class MakeRunner(Protocol):
    def __call__(
        self,
        works: Sequence[Work],
        after: Sequence[tuple[int, ...]],
        disabled: Collection[int],
        target: Device | None,
    ) -> Runner: ...


@dataclass(slots=True)
class GraphHooks:
    # Takes the place of `Schedule`.
    make_runner: MakeRunner | None = None
    # Says where the program is now. Each node keeps the answer, as `Work.origin`.
    call_site: Callable[[], object] | None = None


GRAPH_HOOKS = GraphHooks()
