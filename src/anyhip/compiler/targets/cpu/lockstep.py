"""Finds where a program may count on timing that a GPU has and that its source does not ask for.

The lanes of a warp run in step, so code for AMD's GPUs, and old code for NVIDIA's, passes values
between lanes through memory with no barrier.
"""

from __future__ import annotations

from collections.abc import Iterator

from anyhip.compiler.frontend.linkage import is_library
from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.flow import bases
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
)
from anyhip.compiler.ir.types import PTR, VOID
from anyhip.compiler.targets.cpu import waits
from anyhip.compiler.targets.cpu.waits import BARRIER

# Stand for all `extern __shared__` arrays, which overlap, and for any shared memory at all.
_DYNAMIC, _ANY = Value(PTR), Value(PTR)
_READ, _WRITE, _ATOMIC = "read", "write", "atomic"
_WRITING = ("store", "atomicrmw", "cmpxchg")
_Access = tuple[Value, str]  # A shared array, and what is done to it.
Steps = dict[Function, set[Instruction]]


def shared_escapes(module: Module) -> bool:
    """Whether a pointer of unknown origin may point to shared memory."""
    has_shared = any(variable.space == SHARED_SPACE for variable in module.variables)
    return has_shared and any(_lets_escape(i) for f in module.functions for i in f.instructions())


def all_steps(module: Module, escapes: bool) -> Steps:
    return {f: steps(f, escapes) for f in module.functions if f.is_defined}


def steps(function: Function, escapes: bool) -> set[Instruction]:
    """The accesses that must not begin until the whole warp has finished the earlier ones."""
    code = list(function.instructions())
    found = {i for i in code if _is_volatile(i) and not waits.is_private(i.address)}
    if found:
        loops = waits.waiting_loops(function)
        found -= {i for loop in loops for i in loop.instructions() if i.op == "load"}
    accesses = {i: set(_accesses(function, i, escapes)) for i in code}
    # What may have been done since the last barrier, at the start of each block.
    entering: dict[Block, set[_Access]] = {function.blocks[0]: set()}
    pending = [function.blocks[0]]
    while pending:
        block = pending.pop()
        done = _follow(block, entering[block], accesses, found)
        for successor in block.successors:
            if successor not in entering or not done <= entering[successor]:
                entering[successor] = entering.get(successor, set()) | done
                pending.append(successor)
    return found


def _accesses(function: Function, instruction: Instruction, escapes: bool) -> Iterator[_Access]:
    op, name = instruction.op, instruction.callee
    touched: list[tuple[Value, str]] = []
    if op in ("load", "store"):
        touched = [(instruction.address, _READ if op == "load" else _WRITE)]
    elif op in _WRITING:
        touched = [(instruction.address, _ATOMIC)]
    elif name.startswith("llvm.mem"):
        touched = [(instruction.operands[0], _WRITE), (instruction.operands[1], _READ)]
    elif op == "call" and not is_library(name):
        yield _ANY, _WRITE if escapes else _READ
    for address, kind in touched:
        for base in bases(address) if address.type.kind == "pointer" else ():
            if isinstance(base, GlobalVariable):
                if base.space == SHARED_SPACE:
                    yield base if base.is_defined else _DYNAMIC, kind
            elif isinstance(base, Instruction) and base.callee in waits.SHARED_STARTS:
                yield _ANY, kind
            elif isinstance(base, Argument) and function.is_kernel:
                continue
            elif escapes and not waits.is_private(base):
                yield _ANY, kind


def _follow(
    block: Block,
    entering: set[_Access],
    accesses: dict[Instruction, set[_Access]],
    found: set[Instruction],
) -> set[_Access]:
    """Adds a block's steps, and gives what has been done since the last barrier at its end."""
    done, read = set(entering), dict[Value, set[_Access]]()
    for instruction in block.instructions:
        if instruction.callee == BARRIER:
            done, read = set(), {}
        elif instruction.op == "load" and (own := accesses[instruction]):
            if _conflict(own, done):
                found.add(instruction)
            read[instruction.address] = own
        elif own := accesses[instruction]:
            # In `s[t] += x` each lane writes what it alone has read.
            if instruction.op == "store":
                read.pop(instruction.address, None)
            done = done.union(*read.values())
            if _conflict(own, done):
                found.add(instruction)
            done, read = done | own, {}
    return done.union(*read.values())


def _conflict(these: set[_Access], those: set[_Access]) -> bool:
    return any(
        (one is other or _ANY in (one, other)) and (kind != other_kind or kind == _WRITE)
        for one, kind in these
        for other, other_kind in those
    )


def _is_volatile(instruction: Instruction) -> bool:
    return instruction.op in ("load", "store") and "volatile" in instruction.flags


def _lets_escape(instruction: Instruction) -> bool:
    if instruction.op == "call":
        passed = [] if is_library(instruction.callee) else instruction.arguments
    elif instruction.op in ("store", "ptrtoint", "ret"):
        passed = instruction.operands[:1]
    else:
        passed = instruction.operands[1:] if instruction.op == "insertvalue" else []
    return any(value.type.kind == "pointer" and shared_arrays(value) for value in passed)


def shared_arrays(address: Value) -> set[Value]:
    return {b for b in bases(address) if isinstance(b, GlobalVariable) and b.space == SHARED_SPACE}


def guard_broadcasts(module: Module, kernel: Function, *, everywhere: bool = False) -> bool:
    """Add a barrier where all threads read a shared variable just after one, and some may write it
    again before the next. Returns whether it has added any.

    That is a race, but a common one: a GPU's warps leave a barrier together and the reads win.
    Here the first group would get as far as the write before the second had begun.
    """
    has_added = False
    for block in kernel.blocks:
        code, guarded = block.instructions, set[int]()
        for start in (n + 1 for n, instruction in enumerate(code) if instruction.callee == BARRIER):
            read, end = set[Value](), 0
            for index in range(start, len(code)):
                step = code[index]
                if step.callee == BARRIER or (step.op in _WRITING and shared_arrays(step.address)):
                    break
                if step.op == "load" and isinstance(step.address, GlobalVariable | Expression):
                    read |= shared_arrays(step.address)
                    end = index + 1 if shared_arrays(step.address) else end
            if read and (everywhere or not read.isdisjoint(_written_before_barrier(block, end))):
                guarded.add(end)
        for end in sorted(guarded, reverse=True):
            code.insert(end, Builder(module).call(BARRIER, VOID))
            has_added = True
    return has_added


def _written_before_barrier(block: Block, start: int) -> Iterator[Value]:
    pending, seen = [(block, start)], set[Block]()
    while pending:
        block, start = pending.pop()
        for instruction in block.instructions[start:]:
            if instruction.callee == BARRIER:
                break
            if instruction.op in _WRITING:
                yield from shared_arrays(instruction.address)
        else:
            pending += [(successor, 0) for successor in block.successors if successor not in seen]
            seen.update(block.successors)
