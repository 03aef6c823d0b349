"""The passes from a module's device code to an ELF object for this CPU, in their order."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

from anyhip.compiler import native_code, toolchain
from anyhip.compiler.frontend.describe import argument_offsets
from anyhip.compiler.instrument import touches
from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.flow import Flow
from anyhip.compiler.ir.model import (
    Aggregate,
    Argument,
    Constant,
    Function,
    GlobalVariable,
    Module,
)
from anyhip.compiler.ir.printer import to_text
from anyhip.compiler.ir.types import I8, I32, I64, PTR, VOID, array
from anyhip.compiler.options import Options
from anyhip.compiler.targets.cpu import (
    atomics,
    context,
    denormals,
    extract,
    fibers,
    interleave,
    maths,
    paths,
    private,
    resume,
    waits,
)
from anyhip.compiler.targets.cpu.divergence import Divergence
from anyhip.compiler.targets.cpu.machine import Machine
from anyhip.compiler.targets.cpu.objects import ENTRY
from anyhip.compiler.targets.cpu.variant import FIBERS, Variant
from anyhip.compiler.targets.cpu.widen import widen

# Changes a module while it is still the code of one thread, with its source lines and with all
# inlining done. It may call any `__anyhip_NAME` that the support code defines as `anyhip_NAME`.
Instrument = Callable[[Module], None]


class _Facts(NamedTuple):
    """A `facts` of native/context.h."""

    width: int
    flat: bool
    static_shared: int
    private_bytes: int = 0
    frame_bytes: int = 0
    by_rows: bool = False
    yields: bool = False
    waits: bool = False


def image(text: str, machine: Machine, options: Options) -> bytes:
    source = extract.image(text)
    module = source.module
    denormals.flush(module, None)
    _prepare(module, touches.instrument if options.check else None)
    fibers.mark_meetings(module)
    context.add_context(module, None, FIBERS, context.shared_layout(source)[0])
    return _compile(module, machine, FIBERS, options)


def kernel(text: str, symbol: str, variant: Variant, machine: Machine, options: Options) -> bytes:
    """`variant` is a wish. A kernel that it cannot run correctly gets a slower one."""
    instrument = touches.instrument if options.check else None
    module, variant = lower_kernel(text, symbol, variant, machine, instrument)
    if options.check:
        touches.wrap_entry(module)
    return _compile(module, machine, variant, options)


def lower_kernel(
    text: str, symbol: str, variant: Variant, machine: Machine, instrument: Instrument | None = None
) -> tuple[Module, Variant]:
    """The host module with its entry, and the variant that it runs as."""
    source = extract.kernel(text, symbol)
    module, function = source.module, source.module.function(symbol)
    flushes = denormals.flush(module, function)
    really_waits = symbol in _prepare(module, instrument)
    waits.guard_broadcasts(module, function)
    variant = FIBERS if source.image_suspends else paths.choose(module, function, variant, machine)
    fallback, spins = paths.apart(function), waits.spin_loops(function)
    offsets, shared_bytes = context.shared_layout(source)
    argument_bytes = argument_offsets(function.arguments)[1]
    facts = _Facts(variant.width, variant.flat, shared_bytes, waits=really_waits)
    if variant == FIBERS:
        fibers.mark_meetings(module)
        context.add_context(module, function, variant, offsets)
        facts = facts._replace(private_bytes=fibers.stack_bytes(module))
        _add_entry(module, "fibers", argument_bytes, facts, flushes)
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
        divergence = Divergence(function, variant.width)
        if divergence.lanes_meet_across_branches() or any(
            divergence.holds_up_lanes(x.header) for x in spins
        ):
            return lower_kernel(text, symbol, fallback, machine, instrument)
        slots = widen(module, function, divergence, variant, machine)
        resume.drop_unused(function, slots)
    function.attributes = ["alwaysinline"]
    if suspends:
        frame_bytes = resume.make_resumable(module, function, slots)
        facts = facts._replace(frame_bytes=frame_bytes, yields="anyhip_yield" in called)
        _add_entry(module, "resumable", argument_bytes, facts, flushes)
    else:
        _add_entry(module, "straight", argument_bytes, facts._replace(by_rows=by_rows), flushes)
    return module, variant


def _prepare(module: Module, instrument: Instrument | None) -> set[str]:
    """Returns the functions that wait for time to pass, or for other threads by spinning."""
    if instrument:
        instrument(module)
    defined = [function for function in module.functions if function.is_defined]
    return {f.name for f in defined if waits.yield_where_waiting(module, f)}


def _add_entry(
    module: Module, runner: str, argument_bytes: int, facts: _Facts, flushes: bool
) -> None:
    """The entry hands its work to a runner in native/, with room for the arguments."""
    table = GlobalVariable("anyhip_facts", array(len(facts), I64))
    table.linkage, table.constant = "private", True
    table.initializer = Aggregate(table.content, [Constant(I64, int(fact)) for fact in facts])
    entry = Function(ENTRY, VOID, [Argument(type) for type in (PTR, PTR, I64, I64)])
    module.globals |= {table.name: table, ENTRY: entry}
    build = Builder(module)
    room = build.alloca(array(argument_bytes, I8))
    room.alignment = 64
    size = Constant(I64, argument_bytes)
    mode = build.call("anyhip_flush_denormals", I32) if flushes else None
    build.call(f"anyhip_run_{runner}", VOID, *entry.arguments, room, size, table)
    if mode:
        build.call("anyhip_restore_mode", VOID, mode)
    build.ret()
    entry.blocks = [build.block]


def _compile(module: Module, machine: Machine, variant: Variant, options: Options) -> bytes:
    maths.choose_routines(module, machine)
    atomics.flush_float_sums(module)
    clang = [
        *toolchain.clang(),
        f"-march={machine.architecture}",
        "-fPIC",
        "-fno-stack-protector",
        "-fno-asynchronous-unwind-tables",
    ]
    command = [*clang, "-x", "ir", "-", "-O2", "-ffp-contract=on", "-Wno-override-module", "-c"]
    if variant.width > 1:
        command += ["-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops"]
    if machine.has_gathers:  # LLVM would otherwise branch for each lane on some CPUs.
        command += toolchain.direct("-target-feature", "+fast-gather")
    module.preamble = ['target triple = "x86_64-unknown-linux-gnu"']
    with ExitStack() as files:
        names = ["targets/cpu/native/fibers.c"] * (variant == FIBERS)
        names += ["instrument/native/checked.c"] * options.check
        for name in [*names, "targets/cpu/native/groups.c"]:
            command += files.enter_context(
                native_code.linked(
                    name,
                    [*clang, "-ffreestanding", "-fno-unroll-loops", "-fno-vectorize"],
                    machine.identity,
                )
            )
        return toolchain.run(command, to_text(module).encode()).data
