"""What each instruction means, in one file for each family."""

from __future__ import annotations

import re

from anyhip.compiler.ptx.instructions import (
    barriers,
    bits,
    comparisons,
    control,
    conversions,
    floats,
    integers,
    matrices,
    memory,
    textures,
    video,
    warps,
)
from anyhip.compiler.ptx.instructions.table import Meaning
from anyhip.compiler.ptx.step import Step, not_supported

_FAMILIES = [barriers, bits, comparisons, control, conversions, floats, integers, memory]
_FAMILIES += [matrices, textures, video, warps]
_NEWER = re.compile(
    "wgmma|tcgen05|stmatrix|elect|mapa|getctarank|multimem|tensormap|griddepcontrol|setmaxnreg"
    "|clusterlaunchcontrol"
)


def _by_type(step: Step) -> None:
    """Such as `add`, which two families have."""
    (floats if step.next_kind().is_float else integers).TABLE[step.name](step)


_MEANINGS: dict[str, Meaning] = {n: m for family in _FAMILIES for n, m in family.TABLE.items()}
_MEANINGS |= dict.fromkeys(floats.TABLE.keys() & integers.TABLE.keys(), _by_type)


def find(name: str) -> Meaning:
    if name not in _MEANINGS:
        raise not_supported(f"the instruction `{name}`", newer=bool(_NEWER.fullmatch(name)))
    return _MEANINGS[name]
