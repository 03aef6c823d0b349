"""Atomic sums of reals, which round as a GPU's do: after each term. See native/reals.h."""

from __future__ import annotations

from anyhip.compiler.ir.builder import Builder, rewrite
from anyhip.compiler.ir.model import Constant, Instruction, Module, Value
from anyhip.compiler.ir.types import FLOAT, I32, VOID
from anyhip.compiler.targets.cpu.context import is_shared
from anyhip.compiler.targets.cpu.group import Group


def add_in_order(group: Group, address: Value, terms: Value, shared: bool) -> None:
    """Adds each lane's term to one total, in one update."""
    real = terms.type.element
    if shared:
        total = group.call("llvm.vector.reduce.fadd", real, group.load(real, address), terms)
        group.store(total, address)
        return
    group.store(terms, room := group.allocas.alloca(terms.type))
    group.call(f"anyhip_add_{real}s", VOID, address, room, Constant(I32, group.width))


def flush_float_sums(module: Module) -> None:
    """In global memory a GPU's atomic sum of floats takes denormals as zero."""

    def change(build: Builder, update: Instruction) -> Value | None:
        is_sum = update.op == "atomicrmw" and update.flags[-1] == "fadd" and update.type == FLOAT
        if is_sum and not is_shared(update.address):
            return build.call("anyhip_add_float", FLOAT, *update.operands)
        return None

    for function in module.functions:
        if any(instruction.op == "atomicrmw" for instruction in function.instructions()):
            rewrite(module, function, change)
