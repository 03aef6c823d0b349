"""Keeps code working that passes values between a warp's lanes with only compiler fences."""

from __future__ import annotations

from anyhip.compiler.ir.flow import bases
from anyhip.compiler.ir.model import Argument, Assembly, Function, Instruction, Value

_FENCE = '"", "~{memory}"'  # The text and the constraints of its assembly.


def keep_order(function: Function) -> None:
    """NVIDIA's assembler cannot see such a fence, and moves a lane's load above its neighbour's
    store. It keeps volatile accesses in order, so those of variables become volatile."""
    if function.unparsed and _FENCE not in function.unparsed:
        return
    code = list(function.instructions())
    if not any(_is_fence(each) for instruction in code for each in instruction.operands):
        return
    for access in code:
        is_plain = access.op in ("load", "store") and not {"volatile", "atomic"} & {*access.flags}
        if is_plain and any(map(_is_variable, bases(access.address))):
            access.flags = ("volatile", *access.flags)


def _is_variable(base: Value) -> bool:
    return not isinstance(base, Argument | Instruction)


def _is_fence(value: Value) -> bool:
    return isinstance(value, Assembly) and f"{value.template}, {value.constraints}" == _FENCE
