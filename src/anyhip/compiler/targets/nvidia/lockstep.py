"""Keeps a warp in step where a program marks that with an empty `asm` that clobbers memory.

That is enough on AMD's GPUs. NVIDIA's assembler would see nothing there: it would move loads across
the place, and let the lanes that skip a branch run ahead of those that take it.
"""

from __future__ import annotations

from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.flow import Flow
from anyhip.compiler.ir.model import Assembly, Block, Function, Instruction, Module, Value
from anyhip.compiler.ir.types import I32, VOID


def meet_at_compiler_fences(module: Module, function: Function) -> None:
    if function.unparsed and 'asm sideeffect "", "~{memory}"' not in function.unparsed:
        return
    if not any(map(_is_compiler_fence, function.instructions())):
        return
    flow = Flow(function)
    for block in flow.blocks:
        mask: Value | None = None
        for fence in list(filter(_is_compiler_fence, block.instructions)):
            if mask is None:
                mask = Builder(module).call("__anyhip_active_mask", I32)
                fork = _fork_before(flow, block)
                place = len(fork.instructions) - 1 if fork else block.instructions.index(fence)
                (fork or block).instructions.insert(place, mask)
            meeting = Builder(module).call("__anyhip_warp_sync", VOID, mask)
            block.instructions.insert(block.instructions.index(fence), meeting)


def _is_compiler_fence(instruction: Instruction) -> bool:
    callee = instruction.operands[-1] if instruction.op == "call" else None
    return isinstance(callee, Assembly) and callee.template + callee.constraints == '"""~{memory}"'


def _fork_before(flow: Flow, join: Block) -> Block | None:
    """Where the lanes that come to `join` parted, if none of them can leave or wait on the way."""
    rank = {block: number for number, block in enumerate(flow.blocks)}
    headers = {loop.header for loop in flow.loops}
    between, sources = {join}, set(flow.predecessors[join])
    while len(sources) > 1 and between.isdisjoint(headers):
        last = max(sources, key=rank.__getitem__)
        between.add(last)
        sources = (sources - {last}) | set(flow.predecessors[last])
    if len(sources) != 1 or not between.isdisjoint(headers):
        return None
    (fork,) = sources
    arms = between - {join}
    if any(
        i.op == "call" and not i.callee.startswith("llvm.") for b in arms for i in b.instructions
    ):
        return None
    return fork if all(between.issuperset(b.successors) for b in (fork, *arms)) else None
