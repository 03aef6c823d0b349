"""Chooses how a kernel runs: in vectors, a thread at a time, or on fibers."""

from __future__ import annotations

from anyhip.compiler.frontend.linkage import WARP_PRIMITIVES
from anyhip.compiler.ir.flow import Flow
from anyhip.compiler.ir.model import SHARED_SPACE, Function, Instruction, Module
from anyhip.compiler.targets.cpu import interleave, waits
from anyhip.compiler.targets.cpu.machine import Machine
from anyhip.compiler.targets.cpu.variant import FIBERS, SCALAR, WARP, Variant

# Past these, vectors take LLVM longer than they are likely to save.
_MAX_WIDENED_INSTRUCTIONS = 12_000
_MAX_WIDENED_VALUE_BYTES = 256
_SMALL_KERNEL = 300  # Instructions.


def choose(module: Module, kernel: Function, wish: Variant, machine: Machine) -> Variant:
    """The fastest way that is no wider than the wish. Widening may still find it wrong."""
    code, flow = list(kernel.instructions()), Flow(kernel)
    if wish == FIBERS or _needs_stacks(module, kernel, flow):
        return FIBERS
    if _counts_on_warps(kernel):
        return wish if flow.reducible and wish.width == WARP else FIBERS
    widest = max(instruction.type.size for instruction in code)
    if (
        len(code) > _MAX_WIDENED_INSTRUCTIONS
        or widest > _MAX_WIDENED_VALUE_BYTES
        or not flow.reducible
    ):
        return SCALAR
    # Programs for AMD's GPUs count on a warp's accesses to shared memory being in step.
    if any(variable.space == SHARED_SPACE for variable in module.variables):
        return wish
    if len(code) < _SMALL_KERNEL:
        # Lanes that retry a compare-and-swap on one word get through one at a time.
        if any(i.op == "cmpxchg" for loop in flow.loops for i in loop.instructions()):
            return SCALAR
        # Wider groups take fewer turns, but only small kernels have the registers for them.
        if machine.has_masks and any(map(interleave.steps_by_grid, flow.loops)):
            return wish
    return wish._replace(width=min(wish.width, 16))


def apart(kernel: Function) -> Variant:
    """How the kernel runs if its lanes cannot be kept in step."""
    return FIBERS if _counts_on_warps(kernel) else SCALAR


def _counts_on_warps(kernel: Function) -> bool:
    return any(
        i.callee in WARP_PRIMITIVES or (i.op == "store" and waits.counts_on_lockstep(kernel, i))
        for i in kernel.instructions()
    )


def _needs_stacks(module: Module, kernel: Function, flow: Flow) -> bool:
    """Whether a waiting thread's state cannot be laid out in a frame."""

    def is_dynamic(alloca: Instruction) -> bool:
        return bool(alloca.operands) or alloca not in flow.entry.instructions

    beyond_passes = [f for f in module.functions if f is not kernel or not flow.reducible]
    if any(i.callee in waits.COLLECTIVE for f in beyond_passes for i in f.instructions()):
        return True
    return any(i.op == "alloca" and is_dynamic(i) for i in kernel.instructions())
