"""Settings of the iterative solvers. A CPU solves directly, with no sweep and no residual left."""

from __future__ import annotations

from typing import TYPE_CHECKING

from anyhip.libraries.call import Call
from anyhip.libraries.objects import Object

if TYPE_CHECKING:
    from anyhip.libraries.nvidia import Nvidia, Twin


class Parameters(Object):
    def __init__(self, stem: str) -> None:
        super().__init__()
        self.kind, self._stem = stem.lower().removesuffix("info"), stem
        self.settings: dict[str, float] = {}  # By the calls that made them.

    def make_twin(self, nvidia: Nvidia) -> Twin:
        twin = nvidia.create(f"Create{self._stem}", f"Destroy{self._stem}")
        for key, value in self.settings.items():
            nvidia.call(key, twin, value)
        return twin


def create(call: Call) -> None:
    call.store("params", Parameters(call.entry.function.key.removeprefix("Create")))


def set_parameter(call: Call) -> None:
    call.params.settings[call.entry.function.key] = call.value
    call.params.twins.clear()


def get_outcome(call: Call) -> None:
    call.store("value", 0)
    if (nvidia := call.nvidia()) is not None:
        nvidia.forward(call.entry.function.key, call.values)
