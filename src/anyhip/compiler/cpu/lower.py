"""The passes from a module's device code to an ELF object for this CPU, in their order."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

from anyhip.compiler import support, toolchain
from anyhip.compiler.cpu import context, extract, fibers, interleave, private, resume, waits
from anyhip.compiler.cpu.divergence import Plan
from anyhip.compiler.cpu.objects import ENTRY
from anyhip.compiler.cpu.target import FIBERS, SCALAR, WARP, Machine, Variant
from anyhip.compiler.cpu.widen import widen
from anyhip.compiler.describe import argument_offsets
from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.flow import Flow
from anyhip.compiler.ir.model import (
    SHARED_SPACE,
    Aggregate,
    Argument,
    Constant,
    Function,
    GlobalVariable,
    Module,
)
from anyhip.compiler.ir.printer import to_text
from anyhip.compiler.ir.types import I8, I64, PTR, VOID, array
from anyhip.compiler.linkage import WARP_PRIMITIVES

# Changes a module while it is still the code of one thread, with its source lines and with all
# inlining done. It may call any `__anyhip_NAME` that the support code defines as `anyhip_NAME`.
Instrument = Callable[[Module], None]

# Past this, vectors take LLVM longer than they are likely to save.
_MAX_WIDENED_INSTRUCTIONS = 12_000
_MAX_WIDENED_VALUE_BYTES = 256
_SMALL_KERNEL = 300  # Instructions.


class _Facts(NamedTuple):
    """A `plan` of support/context.h."""

    width: int
    flat: bool
    static_shared: int
    private_bytes: int = 0
    frame_bytes: int = 0
    by_rows: bool = False
    yields: bool = False
    waits: bool = False


def image(text: str, machine: Machine, instrument: Instrument | None = None) -> bytes:
    source = extract.image(text)
    module = source.module
    _prepare(module, instrument)
    fibers.mark_meetings(module)
    context.add_context(module, None, FIBERS, context.shared_layout(source)[0])
    return _compile(module, machine, FIBERS)


def kernel(
    text: str, symbol: str, variant: Variant, machine: Machine, instrument: Instrument | None = None
) -> bytes:
    """`variant` is a wish. A kernel that it cannot run correctly gets a slower one."""
    module, variant = lower_kernel(text, symbol, variant, machine, instrument)
    return _compile(module, machine, variant)


def lower_kernel(
    text: str, symbol: str, variant: Variant, machine: Machine, instrument: Instrument | None = None
) -> tuple[Module, Variant]:
    """The host module with its entry, and the variant that it runs as."""
    source = extract.kernel(text, symbol)
    module, function = source.module, source.module.function(symbol)
    really_waits = symbol in _prepare(module, instrument)
    waits.guard_broadcasts(module, function)
    variant = FIBERS if source.image_suspends else _possible(module, function, variant, machine)
    offsets, shared_bytes = context.shared_layout(source)
    argument_bytes = argument_offsets(function.arguments)[1]
    facts = _Facts(variant.width, variant.flat, shared_bytes, waits=really_waits)
    if variant == FIBERS:
        fibers.mark_meetings(module)
        context.add_context(module, function, variant, offsets)
        _add_entry(
            module,
            "fibers",
            argument_bytes,
            facts._replace(private_bytes=fibers.stack_bytes(module)),
        )
        return module, variant
    context.add_context(module, function, variant, offsets)
    facts = facts._replace(private_bytes=private.move_arrays(module, function, variant.width))
    interleave.interleave(module, function, variant.width)
    called = {instruction.callee for instruction in function.instructions()}
    suspends = any(map(resume.is_suspension, function.instructions()))
    # A kernel with loops is likely to reuse what its block has loaded.
    by_rows = not Flow(function).loops and module.globals.keys().isdisjoint(context.SHARED_BASES)
    if suspends:
        resume.prepare(function)
    if suspends or variant.width > 1:
        plan = Plan(function, variant.width)
        if plan.lanes_meet_across_branches():
            return lower_kernel(text, symbol, FIBERS, machine, instrument)
        slots = widen(module, function, plan, variant, machine)
        resume.drop_unused(function, slots)
    function.attributes = ["alwaysinline"]
    if suspends:
        frame_bytes = resume.make_resumable(module, function, slots)
        facts = facts._replace(frame_bytes=frame_bytes, yields="anyhip_yield" in called)
        _add_entry(module, "resumable", argument_bytes, facts)
    else:
        _add_entry(module, "straight", argument_bytes, facts._replace(by_rows=by_rows))
    return module, variant


def _prepare(module: Module, instrument: Instrument | None) -> set[str]:
    """Returns the functions that wait for time to pass, or for other threads by spinning."""
    if instrument:
        instrument(module)
    defined = [function for function in module.functions if function.is_defined]
    return {f.name for f in defined if waits.yield_where_waiting(module, f)}


def _possible(module: Module, kernel: Function, wish: Variant, machine: Machine) -> Variant:
    """The fastest way to run the kernel that is no wider than the wish."""
    others = [f for f in module.functions if f is not kernel and f.is_defined]
    if any(i.callee in waits.COLLECTIVE for f in others for i in f.instructions()):
        return FIBERS
    code, flow = list(kernel.instructions()), Flow(kernel)
    if any(i.op == "alloca" and (i.operands or i not in flow.entry.instructions) for i in code):
        return FIBERS
    in_step = any(
        i.callee in WARP_PRIMITIVES or (i.op == "store" and waits.counts_on_lockstep(kernel, i))
        for i in code
    )
    # Lanes in step cannot wait for each other.
    apart = not flow.reducible or bool(waits.spin_loops(kernel))
    if wish == FIBERS or (in_step and (apart or wish.width != WARP)):
        return FIBERS
    if not flow.reducible and any(i.callee in waits.COLLECTIVE for i in code):
        return FIBERS
    large = len(code) > _MAX_WIDENED_INSTRUCTIONS or any(
        i.type.size > _MAX_WIDENED_VALUE_BYTES for i in code
    )
    if in_step:
        return wish
    if apart or large:
        return SCALAR
    # Programs for AMD's GPUs count on a warp's accesses to shared memory being in step.
    shares = any(variable.space == SHARED_SPACE for variable in module.variables)
    small = len(code) < _SMALL_KERNEL
    # Lanes that retry a compare-and-swap on one word get through one at a time.
    if (
        small
        and not shares
        and any(i.op == "cmpxchg" for x in flow.loops for i in x.instructions())
    ):
        return SCALAR
    # Wider groups take fewer turns, but only small kernels have the registers for them.
    strides = small and any(map(interleave.steps_by_grid, flow.loops))
    if shares or (strides and machine.has_masks):
        return wish
    return wish._replace(width=min(wish.width, 16))


def _add_entry(module: Module, runner: str, argument_bytes: int, facts: _Facts) -> None:
    """The entry hands its work to a runner in support/, with room for the arguments."""
    plan = GlobalVariable("anyhip_plan", array(len(facts), I64))
    plan.linkage, plan.constant = "private", True
    plan.initializer = Aggregate(plan.content, [Constant(I64, int(fact)) for fact in facts])
    entry = Function(ENTRY, VOID, [Argument(type) for type in (PTR, PTR, I64, I64)])
    module.globals |= {plan.name: plan, ENTRY: entry}
    build = Builder(module)
    room = build.alloca(array(argument_bytes, I8))
    room.alignment = 64
    size = Constant(I64, argument_bytes)
    build.call(f"anyhip_run_{runner}", VOID, *entry.arguments, room, size, plan)
    build.ret()
    entry.blocks = [build.block]


def _compile(module: Module, machine: Machine, variant: Variant) -> bytes:
    target = [
        *toolchain.clang(),
        f"-march={machine.architecture}",
        "-fPIC",
        "-fno-stack-protector",
        "-fno-asynchronous-unwind-tables",
    ]
    command = [*target, "-x", "ir", "-", "-O2", "-ffp-contract=fast", "-Wno-override-module", "-c"]
    if variant.width > 1:
        command += ["-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops"]
    module.preamble = ['target triple = "x86_64-unknown-linux-gnu"']
    with ExitStack() as files:
        for name in ["fibers.c"] * (variant == FIBERS) + ["groups.c"]:
            command += files.enter_context(
                support.linked(
                    name,
                    [*target, "-ffreestanding", "-fno-unroll-loops", "-fno-vectorize"],
                    machine.identity,
                )
            )
        return toolchain.run(command, to_text(module).encode()).data
