"""Finds where the threads of a kernel that was built with `-G` must let each other run.

Unoptimised code hides what its pointers point to, so it would seem to need that nearly everywhere,
and other threads would keep interrupting the one that is being stepped. So the optimised copy of
the kernel is asked, and its answers are carried over by their source lines.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from anyhip.compiler.frontend.linkage import is_library
from anyhip.compiler.instrument.debugging import is_debuggable
from anyhip.compiler.ir.flow import Flow, Loop
from anyhip.compiler.ir.model import Function, Instruction, Module
from anyhip.compiler.targets.cpu import lockstep, waits

_UNKNOWN = ""  # Stands for any line.


def imitate(module: Module, optimised: Module) -> lockstep.Steps:
    """Adds the yields and barriers that the optimised copy gets, and returns the steps."""
    steps = lockstep.all_steps(optimised, lockstep.shared_escapes(optimised))
    stepping = {_lines(optimised, step)[0] for own in steps.values() for step in own}
    waiting, moving = set[str](), set[str]()
    for for_threads, timed, stuck in map(waits.kinds_of_waits, steps):
        for loop in for_threads + timed:
            waiting |= (lines := _lines_that_look(optimised, loop))
            moving |= set() if loop in stuck else lines
    broadcasts = any(lockstep.guard_broadcasts(optimised, f) for f in steps if f.is_kernel)
    found: lockstep.Steps = {}
    for function in (each for each in module.functions if each.is_defined):
        accesses = filter(_may_touch_others, function.instructions())
        found[function] = set(_on_lines(module, accesses, stepping))
        if is_debuggable(function):
            _yield_on_lines(module, function, waiting, moving)
        else:
            waits.yield_where_waiting(module, function)
        if broadcasts:
            lockstep.guard_broadcasts(module, function, everywhere=True)
    return found


def _lines_that_look(module: Module, loop: Loop) -> set[str]:
    """Of what may end a wait, and of the calls that it was inlined from."""
    looks = (i for i in loop.instructions() if i.op in ("load", "atomicrmw", "cmpxchg", "call"))
    return {line for each in looks for line in _lines(module, each) if line} or {_UNKNOWN}


def _yield_on_lines(module: Module, function: Function, lines: set[str], moving: set[str]) -> None:
    def has_one(loop: Loop, wanted: set[str]) -> bool:
        located = (i for i in loop.instructions() if _lines(module, i)[0])
        return any(_on_lines(module, located, wanted))

    loops = [loop for loop in Flow(function).loops if lines and has_one(loop, lines)]
    outer = {loop.parent for loop in loops}
    stuck = [loop for loop in loops if loop not in outer and not has_one(loop, moving)]
    waits.add_yields(module, function, loops, stuck)


def _may_touch_others(instruction: Instruction) -> bool:
    if instruction.op == "call":
        return instruction.callee.startswith("llvm.mem") or not is_library(instruction.callee)
    is_access = instruction.op in ("load", "store", "atomicrmw", "cmpxchg")
    return is_access and not waits.is_private(instruction.address)


def _on_lines(
    module: Module, code: Iterable[Instruction], lines: set[str]
) -> Iterator[Instruction]:
    for instruction in code if lines else ():
        if _UNKNOWN in lines or _lines(module, instruction)[0] in {_UNKNOWN, *lines}:
            yield instruction


def _lines(module: Module, instruction: Instruction) -> list[str]:
    """Its own, then those of the calls that it was inlined from."""
    metadata, lines, location = module.metadata, [], instruction.attachments.get("!dbg", "")
    while (node := metadata.node(location)).kind:
        lines.append(metadata.location(location) if node.number("line") else _UNKNOWN)
        location = node.inlinedAt
    return lines or [_UNKNOWN]
