"""The passes from a module's device code to an ELF object for this CPU, in their order."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack

from anyhip.compiler import support, toolchain
from anyhip.compiler.cpu import context, extract, fibers, private, resume, waits
from anyhip.compiler.cpu.divergence import Plan
from anyhip.compiler.cpu.objects import ENTRY
from anyhip.compiler.cpu.target import FIBERS, SCALAR, WARP, Machine, Variant
from anyhip.compiler.cpu.widen import widen
from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.flow import Flow
from anyhip.compiler.ir.model import Argument, Constant, Function, Module, Value
from anyhip.compiler.ir.printer import to_text
from anyhip.compiler.ir.types import I32, I64, PTR, VOID
from anyhip.compiler.linkage import WARP_PRIMITIVES

# Changes a module while it is still the code of one thread, with its source lines and with all
# inlining done. It may call any `__anyhip_NAME` that the support code defines as `anyhip_NAME`.
Instrument = Callable[[Module], None]

# Past this, vectors take LLVM longer than they are likely to save.
_MAX_WIDENED_INSTRUCTIONS = 12_000
_MAX_WIDENED_VALUE_BYTES = 256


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
    variant = FIBERS if source.image_suspends else _possible(module, function, variant)
    offsets, shared_bytes = context.shared_layout(source)
    if variant == FIBERS:
        fibers.mark_meetings(module)
        context.add_context(module, function, variant, offsets)
        function.linkage = ""
        _add_entry(module, "fibers", [], [shared_bytes, fibers.stack_bytes(module)])
        return module, variant
    waits.interleave_strided_loops(module, function)
    context.add_context(module, function, variant, offsets)
    sizes = [shared_bytes, private.move_arrays(module, function, variant.width)]
    suspensions = {i.callee for i in function.instructions() if resume.is_suspension(i)}
    if suspensions:
        resume.prepare(function)
    if suspensions or variant.width > 1:
        plan = Plan(function, variant.width)
        if plan.lanes_meet_across_branches():
            return lower_kernel(text, symbol, FIBERS, machine, instrument)
        slots = widen(module, function, plan, variant, machine)
        resume.drop_unused(function, slots)
    function.attributes = ["alwaysinline"]
    grouping = [variant.width, variant.flat]
    if suspensions:
        sizes.append(resume.make_resumable(module, function, slots))
        _add_entry(
            module, "resumable", grouping, sizes, ("anyhip_yield" in suspensions) + really_waits
        )
    else:
        _add_entry(module, "straight", grouping, sizes)
    return module, variant


def _prepare(module: Module, instrument: Instrument | None) -> set[str]:
    """Returns the functions that wait for time to pass, or for other threads by spinning."""
    context.check_calls(module)
    if instrument:
        instrument(module)
    defined = [function for function in module.functions if function.is_defined]
    return {f.name for f in defined if waits.yield_where_waiting(module, f)}


def _possible(module: Module, kernel: Function, wish: Variant) -> Variant:
    """The fastest way to run the kernel that is no wider than the wish."""
    others = [f for f in module.functions if f is not kernel and f.is_defined]
    if any(i.callee in waits.COLLECTIVE for f in others for i in f.instructions()):
        return FIBERS
    code, flow = list(kernel.instructions()), Flow(kernel)
    if any(i.op == "alloca" and (i.operands or i not in flow.entry.instructions) for i in code):
        return FIBERS
    in_step = any(
        i.callee in WARP_PRIMITIVES or (i.op == "store" and waits.counts_on_lockstep(i))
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
    return SCALAR if apart or (large and not in_step) else wish


def _add_entry(
    module: Module, runner: str, grouping: list[int], sizes: list[int], *yields: int
) -> None:
    """The entry passes its arguments, and what the passes found out, to a runner in support/."""
    entry = module.globals[ENTRY] = Function(
        ENTRY, VOID, [Argument(t) for t in (PTR, PTR, I64, I64)]
    )
    facts: list[Value] = [Constant(I32, int(number)) for number in grouping]
    facts += [Constant(I64, size) for size in sizes] + [Constant(I32, number) for number in yields]
    build = Builder(module)
    build.call(f"anyhip_run_{runner}", VOID, *entry.arguments, *facts)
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
