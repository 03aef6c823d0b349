"""Finds where a thread must let others run, and puts a yield there."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from anyhip.compiler.frontend.linkage import WARP_PRIMITIVES
from anyhip.compiler.ir.builder import Builder, rewrite
from anyhip.compiler.ir.flow import Flow, Loop, funnel
from anyhip.compiler.ir.model import (
    SHARED_SPACE,
    Argument,
    Block,
    Expression,
    Function,
    GlobalVariable,
    Instruction,
    Module,
    Value,
    integer_of,
)
from anyhip.compiler.ir.types import VOID

BARRIER, YIELD, SLEEP = "__anyhip_barrier", "__anyhip_yield", "__anyhip_sleep"
_CLOCKS = {"__anyhip_clock", "__anyhip_wall_clock"}
# What the fast path can do only in the kernel's own body.
COLLECTIVE = WARP_PRIMITIVES | {
    BARRIER,
    YIELD,
    SLEEP,
    "__anyhip_barrier_count",
    "__anyhip_grid_sync",
    "__anyhip_exit",
    "__anyhip_ptx_barrier",
}
_MEMORY = ("load", "store", "atomicrmw", "cmpxchg")


def spin_loops(function: Function) -> list[Loop]:
    """The loops that may last until another thread writes one word."""
    return [loop for loop in Flow(function).loops if _ends_on(loop, polls(loop))]


def _may_wait(loop: Loop) -> bool:
    """A loop that watches the clock, or a different word in each turn, may be waiting too."""
    watches = (
        i for i in loop.instructions() if i.callee in _CLOCKS or (i.op == "load" and _is_ordered(i))
    )
    return _ends_on(loop, {*polls(loop), *watches})


def yield_where_waiting(module: Module, function: Function) -> bool:
    """Yield in each turn of a spin or of a wait for the clock, and after each sleep."""

    def before_sleep(build: Builder, instruction: Instruction) -> Value | None:
        if instruction.callee != SLEEP:
            return None
        build.add(instruction.copy(instruction.operands))
        return build.call(YIELD, VOID)

    call_in_each_turn(module, function, YIELD, _may_wait)
    rewrite(module, function, before_sleep)
    return any(instruction.callee == YIELD for instruction in function.instructions())


def guard_broadcasts(module: Module, kernel: Function) -> None:
    """Add a barrier where all threads read a shared variable just after one, and some may write it
    again before the next.

    That is a race, but a common one: a GPU's warps leave a barrier together and the reads win.
    Here the first group would get as far as the write before the second had begun.
    """
    for block in kernel.blocks:
        code = block.instructions
        for barrier in [instruction for instruction in code if instruction.callee == BARRIER]:
            read, end = set[Value](), 0
            for index in range(code.index(barrier) + 1, len(code)):
                step = code[index]
                if step.callee == BARRIER or (step.op in _MEMORY[1:] and _shared(step.address)):
                    break
                if step.op == "load" and isinstance(step.address, GlobalVariable | Expression):
                    read |= _shared(step.address)
                    end = index + 1 if _shared(step.address) else end
            if read and not read.isdisjoint(_written_before_barrier(block, end)):
                code.insert(end, Builder(module).call(BARRIER, VOID))


def _shared(address: Value) -> set[Value]:
    return {b for b in bases(address) if isinstance(b, GlobalVariable) and b.space == SHARED_SPACE}


def _written_before_barrier(block: Block, start: int) -> Iterator[Value]:
    pending, seen = [(block, start)], set[Block]()
    while pending:
        block, start = pending.pop()
        for instruction in block.instructions[start:]:
            if instruction.callee == BARRIER:
                break
            if instruction.op in _MEMORY[1:]:
                yield from _shared(instruction.address)
        else:
            pending += [(successor, 0) for successor in block.successors if successor not in seen]
            seen.update(block.successors)


def call_in_each_turn(
    module: Module, function: Function, name: str, chosen: Callable[[Loop], bool]
) -> None:
    for loop in list(filter(chosen, Flow(function).loops)):
        latch = funnel(function, loop.latches, loop.header)
        back = latch.instructions.pop()
        Builder(module, latch).call(name, VOID)
        latch.instructions.append(back)


def may_suspend(module: Module, function: Function) -> bool:
    """Whether the function is a primitive that waits, or would be given a yield."""
    if not function.is_defined:
        return function.name in COLLECTIVE
    if " asm " in function.unparsed:
        return True
    if any(counts_on_lockstep(function, instruction) for instruction in function.instructions()):
        return True
    return any(map(_may_wait, Flow(function).loops))


def counts_on_lockstep(function: Function, instruction: Instruction) -> bool:
    """Whether this is a volatile access that may be to shared memory, as old warp code has."""
    if instruction.op not in ("load", "store") or "volatile" not in instruction.flags:
        return False
    for base in bases(instruction.address):
        if isinstance(base, GlobalVariable):
            if base.space == SHARED_SPACE:
                return True
        elif isinstance(base, Argument):
            if not function.is_kernel:
                return True
        elif isinstance(base, Instruction) and base.op != "alloca":
            return True
    return False


def bases(address: Value) -> Iterator[Value]:
    """What an address may be derived from."""
    pending, seen = [address], {address}
    while pending:
        value = pending.pop()
        sources = []
        if isinstance(value, Instruction):
            if value.op in ("getelementptr", "bitcast", "addrspacecast", "freeze"):
                sources = value.operands[:1]
            elif value.op in ("phi", "select"):
                sources = value.operands[value.op == "select" :]
        if not sources:
            yield value
        pending += [source for source in dict.fromkeys(sources) if source not in seen]
        seen.update(sources)


def polls(loop: Loop) -> set[Instruction]:
    """The reads that ask the same question of memory in each turn.

    A compare-and-swap that retries with what it last saw is not one, since it fails only when
    another thread has got through; nor is taking a ticket.
    """
    inside = set(loop.instructions())
    fenced = any(map(is_fence, inside))

    def is_fixed(value: Value) -> bool:
        sources = sources_of([value], lambda i: i in inside and i.op != "phi")
        return not any(i in inside and i.op in ("phi", "atomicrmw", "cmpxchg") for i in sources)

    def is_poll(i: Instruction) -> bool:
        if i.op == "load":
            return fenced or _is_ordered(i)
        if i.op == "atomicrmw":
            return i.flags[-1] not in ("add", "uinc_wrap") or not integer_of(i.operands[1])
        return i.op == "cmpxchg" and is_fixed(i.operands[1])

    def is_private(address: Value) -> bool:
        return all(isinstance(b, Instruction) and b.op == "alloca" for b in bases(address))

    return {i for i in inside if is_poll(i) and is_fixed(i.address) and not is_private(i.address)}


def is_fence(instruction: Instruction) -> bool:
    return instruction.op == "fence" or instruction.callee.startswith("__anyhip_fence")


def _is_ordered(access: Instruction) -> bool:
    return "volatile" in access.flags or "atomic" in access.flags


def _ends_on(loop: Loop, causes: set[Instruction]) -> bool:
    """Whether leaving the loop depends on one of these."""
    if not causes:
        return False
    inside = set(loop.instructions())
    deciding = sources_of((source.terminator for source, _ in loop.exits), inside.__contains__)
    # A flag that some branch sets may carry any branch's decision.
    if not set(loop.header.phis).issuperset(i for i in deciding & inside if i.op == "phi"):
        deciding = sources_of((block.terminator for block in loop.blocks), inside.__contains__)
    return not causes.isdisjoint(deciding)


def sources_of(values: Iterable[Value], follow: Callable[[Instruction], bool]) -> set[Instruction]:
    """The instructions that the values are computed from, looking behind those chosen."""
    found, pending = set[Instruction](), list(values)
    while pending:
        value = pending.pop()
        if isinstance(value, Instruction) and value not in found:
            found.add(value)
            pending += value.operands if follow(value) else ()
    return found
