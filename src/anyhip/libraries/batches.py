"""Running a function of single matrices over a call's batch."""

from __future__ import annotations

from collections.abc import Callable
from itertools import repeat

from anyhip.libraries.call import Call
from anyhip.libraries.operands import Operand


def for_each(
    function: Callable[..., int], info: Operand | None, *operands: Operand | None
) -> Callable[[], None]:
    """Work that calls it on each member of the batch, and keeps its results in `info`."""

    def work() -> None:
        members = [repeat(None) if each is None else each.items() for each in operands]
        results = [[function(*each)] for each in zip(*members, strict=False)]
        if info is not None and results:
            info.assign(results[: info.shape[0]])

    return work


def optional(call: Call, name: str, length: int, writes: bool = False) -> Operand | None:
    """A batch of vectors, unless its pointer is null or the function has none."""
    return call.vector(name, length, writes) if call.values.get(name) else None
