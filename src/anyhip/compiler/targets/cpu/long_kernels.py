"""Keeps the time that a long kernel takes to compile linear in its length."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.flow import in_cycles, reachable, split_after
from anyhip.compiler.ir.model import Block, Function, GlobalVariable, Instruction, Module, zero
from anyhip.compiler.ir.types import I1, VOID

_LONG, _VERY_LONG = 4000, 9000  # Instructions in a module.
_MAX_BLOCK = 500
_TOO_LONG_TO_ALLOCATE_WELL = 25000
_LLVM_OPTIONS = ["-enable-misched=false"]
# Sinking would gather what has been cut apart in its last block.
_LLVM_OPTIONS += ["-instcombine-code-sinking=false", "-disable-machine-sink"]


@contextmanager
def without_collector() -> Iterator[None]:
    """Python's cycle collector would go through a long kernel's objects again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _size(module: Module) -> int:
    return sum(len(block.instructions) for f in module.functions for block in f.blocks)


def inlining(module: Module) -> str:
    """In its runner's loop, what a long kernel computes only once would be hoisted and spilled."""
    return "noinline" if _size(module) > _LONG else "alwaysinline"


def prepare(module: Module) -> list[str]:
    """Returns options for clang, which leave out the passes that take more than linear time."""
    if (size := _size(module)) <= _VERY_LONG:
        return []
    # The quick allocator of registers spills so much that it makes loops several times slower.
    has_loops = any(in_cycles(reachable(f)) for f in module.functions if f.is_defined)
    is_worth_it = has_loops and size <= _TOO_LONG_TO_ALLOCATE_WELL
    for function in module.functions:
        _cut_blocks(module, function)
    options = ["-O1", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops"]
    llvm = _LLVM_OPTIONS + ["-regalloc=basic"] * (not is_worth_it)
    return options + [word for option in llvm for word in ("-mllvm", option)]


def _cut_blocks(module: Module, function: Function) -> None:
    """Selecting instructions is quadratic within a block. A branch that is never taken, on a flag
    that LLVM cannot know, ends one for good."""
    ends = {
        instruction
        for block in function.blocks
        for instruction in block.instructions[len(block.phis) + _MAX_BLOCK : -1 : _MAX_BLOCK]
        if block is not function.blocks[0]  # Its allocas must stay there.
    }
    if not ends:
        return
    never = module.globals.setdefault("anyhip_never", GlobalVariable("anyhip_never", I1))
    assert isinstance(never, GlobalVariable)
    never.linkage, never.initializer = "internal", zero(I1)
    split_after(function, ends.__contains__)
    trap = Builder(module, Block())
    trap.call("llvm.trap", VOID)
    trap.add(Instruction("unreachable", VOID))
    for block in function.blocks:
        if not ends.isdisjoint(block.instructions[-2:-1]):
            rest, build = block.instructions.pop().targets[0], Builder(module, block)
            flag = build.load(I1, never)
            flag.flags = ("volatile",)
            build.branch(flag, trap.block, rest)
    function.blocks.append(trap.block)
