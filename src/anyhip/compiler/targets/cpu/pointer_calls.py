"""Turns a call through a pointer into a choice between direct calls, which can be inlined."""

from __future__ import annotations

from collections.abc import Sequence

from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.flow import split_after
from anyhip.compiler.ir.model import Argument, Block, Function, Instruction, Module, Value
from anyhip.compiler.ir.types import VOID

_MAX_CHOICES = 8


def make_direct(module: Module, function: Function, targets: Sequence[Function]) -> set[Function]:
    """Returns the targets that the function may still call through a pointer.

    The call through the pointer always stays as the last choice, for a function of another module.
    """
    choices: dict[Instruction, list[Function]] = {}
    left = set[Function]()
    for call in function.instructions():
        if call.op == "call" and isinstance(call.operands[-1], Argument | Instruction):
            fitting = [target for target in targets if _fits(target, call)]
            if 0 < len(fitting) <= _MAX_CHOICES:
                choices[call] = fitting
            else:
                left.update(fitting or targets)
    split_after(function, choices.__contains__)
    results: dict[Value, Value] = {}
    for block in list(function.blocks):
        if len(block.instructions) > 1 and (call := block.instructions[-2]) in choices:
            results[call] = _choose(module, function, block, choices[call])
    function.replace(results)
    return left


def _fits(target: Function, call: Instruction) -> bool:
    types = [argument.type for argument in target.arguments]
    return target.returns == call.type and types == [argument.type for argument in call.arguments]


def _choose(module: Module, function: Function, block: Block, targets: list[Function]) -> Value:
    """Replaces the call that ends a block. Returns its result."""
    rest, call = block.instructions.pop().targets[0], block.instructions.pop()
    pointer, build, results = call.operands[-1], Builder(module, block), list[tuple[Value, Block]]()
    for target in [*targets, pointer]:
        arm = build
        if target is not pointer:
            arm, others = Builder(module), Builder(module)
            build.branch(build.compare("eq", pointer, target), arm.block, others.block)
            function.blocks += [arm.block, others.block]
            build = others
        results.append((arm.add(call.copy([*call.arguments, target])), arm.block))
        arm.jump(rest)
    if call.type == VOID:
        return call
    rest.instructions.insert(0, Builder(module).phi(call.type, results))
    return rest.instructions[0]
