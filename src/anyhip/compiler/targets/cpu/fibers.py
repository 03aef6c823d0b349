"""Prepares functions to run on fibers (native/fibers.c), where lanes meet only when they ask."""

from __future__ import annotations

from anyhip.compiler.frontend.linkage import WARP_PRIMITIVES
from anyhip.compiler.ir.builder import Builder, rewrite
from anyhip.compiler.ir.flow import Flow, Loop
from anyhip.compiler.ir.model import Argument, Constant, Function, Instruction, Module
from anyhip.compiler.ir.types import I32, VOID
from anyhip.compiler.targets.cpu import tiles, waits

_STEP = "__anyhip_step"
_MEETINGS = WARP_PRIMITIVES | {_STEP}
_BASE_STACK = 96 << 10  # For recursion, and for the C library.


def mark_meetings(module: Module) -> None:
    """Keep the lanes of a warp in step where that shows, and tell each meeting where it is."""
    tiles.define_for_fibers(module)
    defined = [function for function in module.functions if function.is_defined]
    for function in defined:
        _add_steps(module, function)
    for function in defined:
        flow = Flow(function)
        order = flow.order() if flow.reducible else flow.blocks
        calls = (i for block in order for i in block.instructions if i.callee in _MEETINGS)
        for site, call in enumerate(calls):
            call.operands.insert(-1, Constant(I32, site))
            call.attributes = ()
    for function in module.functions:
        if function.name in _MEETINGS:
            function.arguments.append(Argument(I32))


def stack_bytes(module: Module) -> int:
    arrays = (i for f in module.functions for i in f.instructions() if i.op == "alloca")
    return _BASE_STACK + sum(array.source.size + array.alignment for array in arrays)


def _add_steps(module: Module, function: Function) -> None:
    def before_access(build: Builder, instruction: Instruction) -> None:
        # After a fence one lane may publish what all have written.
        if waits.counts_on_lockstep(function, instruction) or waits.is_fence(instruction):
            build.call(_STEP, VOID)

    def has_meetings(loop: Loop) -> bool:
        """A lane that skips the rest of a turn must not start the next one early."""
        names = {instruction.callee for instruction in loop.instructions()}
        callees = [module.globals[name] for name in names & module.globals.keys()]
        return any(item.name in _MEETINGS for item in module.reachable(callees))

    rewrite(module, function, before_access)
    waits.call_in_each_turn(module, function, _STEP, has_meetings)
