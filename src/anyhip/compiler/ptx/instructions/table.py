"""A family's instructions, by name."""

from __future__ import annotations

from collections.abc import Callable

from anyhip.compiler.ptx.step import Step

Meaning = Callable[[Step], None]


class Table(dict[str, Meaning]):
    def __call__(self, names: str) -> Callable[[Meaning], Meaning]:
        """Decorates what these instructions mean."""

        def enter(meaning: Meaning) -> Meaning:
            self.update(dict.fromkeys(names.split(), meaning))
            return meaning

        return enter
