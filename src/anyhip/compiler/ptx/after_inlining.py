"""The instructions whose meaning depends on the whole kernel: `exit` and `isspacep`."""

from __future__ import annotations

from anyhip.compiler.instrument.debugging import is_debuggable
from anyhip.compiler.ir.builder import Builder, rewrite
from anyhip.compiler.ir.model import (
    CONSTANT_SPACE,
    FALSE,
    Argument,
    Function,
    GlobalVariable,
    Instruction,
    Module,
    Value,
)
from anyhip.compiler.ir.types import VOID
from anyhip.compiler.ptx.portable import EXIT, IS_CONSTANT, IS_LOCAL
from anyhip.compiler.ptx.terms import Term


def resolve(module: Module, function: Function) -> None:
    if not function.is_defined:
        return
    arrays = [i for i in function.blocks[0].instructions if i.op == "alloca" and not i.operands]
    constants = [variable for variable in module.variables if variable.space == CONSTANT_SPACE]
    has_stacks = any(map(is_debuggable, module.functions))  # Then fibers.c has the answer.

    def test_space(build: Builder, call: Instruction) -> Value | None:
        if call.callee not in (IS_LOCAL, IS_CONSTANT) or (call.callee == IS_LOCAL and has_stacks):
            return None
        places: list[tuple[Value, int]] = [(v, v.content.size) for v in constants]
        if call.callee == IS_LOCAL:
            places = [(array, array.source.size) for array in arrays]
        pointer, found = Term(build, call.operands[0]), Term(build, FALSE)
        for start, size in places if _may_be_derived(call.operands[0], places) else ():
            found |= (pointer >= Term(build, start)) & (pointer < Term(build, start).offset(size))
        return found.value

    rewrite(module, function, test_space)
    for block in function.blocks if function.is_kernel else ():
        if any(instruction.callee == EXIT for instruction in block.instructions):
            kept = [instruction for instruction in block.instructions if instruction.callee != EXIT]
            block.instructions = [*kept[:-1], Instruction("ret", VOID)]


def _may_be_derived(pointer: Value, places: list[tuple[Value, int]]) -> bool:
    """Most pointers come straight from a parameter or a variable, and need no test."""
    while isinstance(pointer, Instruction) and pointer.op in ("getelementptr", "bitcast"):
        pointer = pointer.operands[0]
    if isinstance(pointer, GlobalVariable):
        return any(pointer is start for start, _ in places)
    return not isinstance(pointer, Argument) or any(
        isinstance(s, GlobalVariable) for s, _ in places
    )
