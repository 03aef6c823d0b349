"""Keeps lanes taking turns in a wait that gives up with a trap.

NVIDIA's assembler lets the other lanes of a warp run during a loop only if it cannot count the
loop's trips. With nvcc a trap is no way out of a loop, so a timeout does not count as a bound.
"""

from __future__ import annotations

from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.flow import Flow, Loop, closure
from anyhip.compiler.ir.model import Block, Function, Instruction, Module, Value
from anyhip.compiler.ir.types import I1

_GIVING_UP = {"__anyhip_trap", "__anyhip_assert_fail", "llvm.trap"}
_POLLING = ("atomic", "cmpxchg", "volatile")


def hide(module: Module, function: Function) -> None:
    text = function.unparsed
    if text and not all(any(word in text for word in words) for words in (_GIVING_UP, _POLLING)):
        return
    loops = Flow(function).loops if function.is_defined else []
    for block in dict.fromkeys(b for loop in loops if _polls(loop) for b in loop.blocks):
        branch = block.terminator
        if branch.op == "br" and branch.operands and any(map(_gives_up, branch.targets)):
            block.instructions.pop()
            build = Builder(module, block)
            condition, staying = branch.operands[0], int(_gives_up(branch.targets[1]))
            always = build.call("__anyhip_unforeseeable_truth", I1)
            branch.operands[0] = build.select(always, condition, staying)
            block.instructions.append(branch)


def _gives_up(block: Block) -> bool:
    return any(each.callee in _GIVING_UP for each in block.instructions)


def _polls(loop: Loop) -> bool:
    """Whether its end depends on memory that another thread may change."""
    inside = set[Value](loop.instructions())

    def sources(value: Value) -> list[Value]:
        return value.operands if isinstance(value, Instruction) and value in inside else []

    ends: list[Value] = [block.terminator for block, _ in loop.exits]
    return any(map(_is_poll, closure(ends, sources)))


def _is_poll(value: Value) -> bool:
    return isinstance(value, Instruction) and (
        value.op in ("atomicrmw", "cmpxchg") or not {"atomic", "volatile"}.isdisjoint(value.flags)
    )
