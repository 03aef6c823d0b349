"""Makes groups take turns in loops that stride through memory.

Left alone, one group would run such a loop to its end and use a line or two of each page. In
turns, the groups sweep memory in order, and what one has loaded is still there for the next.
"""

from __future__ import annotations

from collections.abc import Iterator

from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.flow import Flow, Loop, funnel, jump
from anyhip.compiler.ir.model import Block, Constant, Function, Instruction, Module
from anyhip.compiler.ir.types import I32, VOID
from anyhip.compiler.targets.cpu.context import is_global
from anyhip.compiler.targets.cpu.lane_shapes import rough_shapes
from anyhip.compiler.targets.cpu.resume import is_suspension
from anyhip.compiler.targets.cpu.waits import sources_of

# Iterations in a turn. Grid-stride loops have no reuse to gain from more than one.
TURN = 16


def interleave(module: Module, kernel: Function, width: int, steady: set[Block]) -> None:
    """`steady` are the headers of loops whose lanes are known to count side by side."""
    flow = Flow(kernel)
    outer = {loop.parent for loop in flow.loops}
    consecutive = set(_consecutive_accesses(flow, width))
    for loop in flow.loops if flow.reducible else ():
        inside = set(loop.instructions())
        if any(map(is_suspension, inside)):
            continue
        if steps_by_grid(loop):
            _yield_every(module, kernel, loop, 1)
        elif loop.header in steady:
            _yield_every(module, kernel, loop, TURN)
        elif loop not in outer:
            addresses = (access.address for access in consecutive & inside)
            if not sources_of(addresses, inside.__contains__).isdisjoint(loop.header.phis):
                _yield_every(module, kernel, loop, TURN)


def steps_by_grid(loop: Loop) -> bool:
    inside = set(loop.instructions())
    steps = [value for phi in loop.header.phis for value in phi.operands if value in inside]
    found = sources_of(steps, lambda i: i.op not in ("phi", "load", "atomicrmw", "cmpxchg"))
    return any("anyhip_grid_dim" in instruction.callee for instruction in found)


def _consecutive_accesses(flow: Flow, width: int) -> Iterator[Instruction]:
    """The accesses to global memory in which neighbouring lanes touch neighbouring elements."""
    shape = rough_shapes(flow.blocks, width)
    for access in (i for block in flow.blocks for i in block.instructions):
        is_plain = access.op in ("load", "store") and is_global(access.address)
        if is_plain and shape(access.address).stride == access.accessed_type.size:
            yield access


def _yield_every(module: Module, kernel: Function, loop: Loop, iterations: int) -> None:
    header, latch = loop.header, funnel(kernel, loop.latches, loop.header)
    back = latch.instructions.pop()
    build = Builder(module, latch)
    if iterations > 1:
        entries = [
            b for b in kernel.blocks if b is not latch for t in b.terminator.targets if t is header
        ]
        count = Builder(module).phi(I32, [(Constant(I32, 0), entry) for entry in entries])
        header.instructions.insert(0, count)
        count.operands.append(build.binary("add", count, 1))
        count.targets.append(latch)
        pause, end = Block(), Block()
        due = build.compare("eq", build.binary("and", count.operands[-1], iterations - 1), 0)
        build.branch(due, pause, end)
        for phi in header.phis:
            phi.targets = [end if source is latch else source for source in phi.targets]
        kernel.blocks += [pause, end]
        end.instructions.append(back)
        build, back = Builder(module, pause), jump(end)
    build.call("anyhip_yield", VOID, kernel.arguments[0])
    build.add(back)
