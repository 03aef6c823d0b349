"""The passes from a module's device code to an ELF object for this CPU, in their order."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from typing import NamedTuple

from anyhip.compiler import native_code, toolchain
from anyhip.compiler.frontend.describe import argument_offsets
from anyhip.compiler.instrument import async_copies, checking, covering
from anyhip.compiler.instrument.sites import add_constant
from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.flow import Flow, Loop
from anyhip.compiler.ir.model import (
    Aggregate,
    Argument,
    Block,
    Constant,
    Function,
    GlobalVariable,
    Instruction,
    Module,
)
from anyhip.compiler.ir.printer import to_text
from anyhip.compiler.ir.types import I8, I32, I64, PTR, VOID, array
from anyhip.compiler.options import Options
from anyhip.compiler.targets.cpu import (
    accesses,
    atomics,
    context,
    debug_info,
    debug_timing,
    denormals,
    extract,
    fibers,
    guesses,
    halves,
    indices,
    interleave,
    late_stores,
    lockstep,
    long_kernels,
    maths,
    packed,
    paths,
    private,
    records,
    resume,
    samplers,
    selects,
    short_vectors,
    source_lines,
    steady_loops,
    tile_memory,
    waits,
)
from anyhip.compiler.targets.cpu.divergence import Divergence, split_before_barriers
from anyhip.compiler.targets.cpu.machine import Machine
from anyhip.compiler.targets.cpu.objects import ENTRY, PATH
from anyhip.compiler.targets.cpu.variant import Blocks, Rows, Variant
from anyhip.compiler.targets.cpu.widen import widen

# Changes a module while it is still the code of one thread, with its source lines and with all
# inlining done. It may call any `__anyhip_NAME` that the support code defines as `anyhip_NAME`.
# Where what it adds before an instruction takes part in the effect, it returns the start of that.
Instrument = Callable[[Module], dict[Instruction, Instruction] | None]
_UNOPTIMISED_STACK = 256 << 10  # More for each thread, whose values then all have a place there.


class _Facts(NamedTuple):
    """The `anyhip_facts` of native/context.h."""

    width: int
    rows: int
    axis: int
    margin: int
    static_shared: int
    private_bytes: int = 0
    frame_bytes: int = 0
    by_rows: bool = False
    yields: bool = False


class _Lowered(NamedTuple):
    runner: str  # Its name in native/, after `anyhip_run_`.
    facts: _Facts


def image(text: str, warp: int, machine: Machine, options: Options) -> bytes:
    source = extract.image(text, warp)
    module, variant = source.module, Variant(Blocks(warp, 1), 0)
    denormals.flush(module, None)
    steps = lockstep.all_steps(module, escapes=source.has_shared)
    if options.check:
        steps = _instrumented(module, checking.Checking(options, warp), steps)
    for function in module.functions:
        if function.is_defined:
            waits.yield_where_waiting(module, function)
    fibers.prepare(module, steps)
    context.add_context(module, None, variant, context.shared_layout(source)[0])
    return _compile(module, machine, variant, options)


def kernel(text: str, symbol: str, blocks: Blocks, machine: Machine, options: Options) -> bytes:
    instrument = checking.Checking(options, blocks.warp) if options.check else None
    module, variant = lower_kernel(text, symbol, blocks, machine, instrument)
    if instrument:
        instrument.wrap_entry(module)
    return _compile(module, machine, variant, options)


def debuggable_kernel(text: str, optimised: str, symbol: str, warp: int, machine: Machine) -> bytes:
    """Takes both copies of a module that was built with `-G`."""
    source, variant = extract.kernel(text, symbol, warp)(), Variant(Blocks(warp, 1), 0)
    module, function = source.module, source.module.function(symbol)
    flushes = denormals.flush(module, function)
    steps = debug_timing.imitate(module, extract.kernel(optimised, symbol, warp)().module)
    argument_bytes = argument_offsets(function.arguments)[1]
    runner, facts = _lower_to_fibers(source, function, variant, steps)
    facts = facts._replace(private_bytes=facts.private_bytes + _UNOPTIMISED_STACK)
    _add_entry(module, runner, argument_bytes, facts, flushes)
    add_constant(module, PATH, b"fibers: it was built for debugging").linkage = ""
    return _compile(module, machine, variant, Options(debug=True))


@long_kernels.without_collector()
def lower_kernel(
    text: str, symbol: str, blocks: Blocks, machine: Machine, instrument: Instrument | None = None
) -> tuple[Module, Variant]:
    """The host module with its entry, and the fastest variant that is right for the kernel."""
    optimised = _extract(text, symbol, blocks.warp, checked=instrument is not None)
    for attempt in count():
        source = optimised()  # The passes change it, so each attempt needs its own.
        module, function = source.module, source.module.function(symbol)
        flushes = denormals.flush(module, function)
        steps = lockstep.all_steps(module, lockstep.shared_escapes(module))
        if instrument:
            steps = _instrumented(module, instrument, steps)
        defined = [each for each in module.functions if each.is_defined]
        spins = {each: waits.yield_where_waiting(module, each) for each in defined}[function]
        lockstep.guard_broadcasts(module, function)
        indices.cancel_divisions(module, function)
        indices.mask_before_shifting(module, function)
        indices.narrow_products(module, function)
        wish = blocks._replace(on_fibers=blocks.on_fibers or source.image_suspends)
        variant, description = paths.candidates(module, function, steps, wish, machine)[attempt]
        argument_bytes = argument_offsets(function.arguments)[1]
        if variant.on_fibers:
            lowered: _Lowered | None = _lower_to_fibers(source, function, variant, steps)
        else:
            lowered = _lower_to_groups(
                source, function, variant, machine, spins, bool(steps[function])
            )
        if lowered:
            runners = [_add_entry(module, lowered.runner, argument_bytes, lowered.facts, flushes)]
            runners += [_add_turn(module)] if lowered.runner == "waiting" else []
            source_lines.describe_runners(module, runners, function)
            add_constant(module, PATH, description.encode()).linkage = ""
            break
    return module, variant


def _instrumented(module: Module, instrument: Instrument, steps: lockstep.Steps) -> lockstep.Steps:
    starts = instrument(module) or {}
    return {function: {starts.get(i, i) for i in own} for function, own in steps.items()}


def _lower_to_fibers(
    source: extract.Extract, function: Function, variant: Variant, steps: lockstep.Steps
) -> _Lowered:
    offsets, shared_bytes = context.shared_layout(source)
    fibers.prepare(source.module, steps)
    context.add_context(source.module, function, variant, offsets)
    function.attributes.append("noinline")  # Its caller has no source lines.
    return _Lowered("fibers", _Facts(0, 0, 0, 0, shared_bytes, fibers.array_bytes(source.module)))


def _extract(text: str, symbol: str, warp: int, checked: bool) -> Callable[[], extract.Extract]:
    """Samplers stay out of line, unless there is one call only or the kernel is checked."""
    if samplers.PRIMITIVE in text and not checked:
        outlined = extract.kernel(text, symbol, warp, samplers.outline)
        if samplers.count_calls(outlined().module) != 1:
            return outlined
    return extract.kernel(text, symbol, warp, async_copies.keep_notes if checked else None)


def _lower_to_groups(
    source: extract.Extract,
    function: Function,
    variant: Variant,
    machine: Machine,
    spins: list[Loop],
    has_steps: bool,
) -> _Lowered | None:
    """Nothing if the lanes cannot run in step. `spins` are the loops where they may wait."""
    module, (offsets, shared_bytes) = source.module, context.shared_layout(source)
    may_wait = any(instruction.callee == waits.YIELD for instruction in function.instructions())
    watched = any(waits.may_watch_shared(loop, lockstep.shared_escapes(module)) for loop in spins)
    # Lanes that act on each other must not be parted into copies of the code.
    may_copy = variant.width > 1 and not (spins or has_steps)
    if may_copy and variant.rows != Rows.WHOLE_BLOCK:
        guesses.add_copy(module, function, variant)
    context.add_context(module, function, variant, offsets)
    private_bytes = private.move_arrays(module, function, variant.width)
    has_shared = not module.globals.keys().isdisjoint(context.SHARED_BASES)
    margin = accesses.SHARED_MARGIN * has_shared
    facts = _Facts(variant.width, variant.rows, "xyz".index(variant.axis), margin, shared_bytes)
    steady: set[Block] = set()
    if variant.width > 1:
        short_vectors.split(module, function)
        if may_copy:
            late_stores.move(module, function, variant.width)
        records.combine(module, function, variant.width)
        packed.join(module, function, variant.width)
        selects.flatten(module, function, variant.width)
        steady = steady_loops.add_copies(module, function, variant.width)
    spans_blocks = variant.rows == Rows.ACROSS_BLOCKS
    if not (spans_blocks or variant.blocks.is_alone):
        interleave.interleave(module, function, variant.width, steady)
    yields = any(instruction.callee == "anyhip_yield" for instruction in function.instructions())
    suspends = any(map(resume.is_suspension, function.instructions()))
    # A kernel with loops is likely to reuse what its block has loaded.
    by_rows = spans_blocks or not (Flow(function).loops or has_shared)
    if spins:
        split_before_barriers(function)
    if suspends:
        resume.prepare(function)
    private_bytes = tile_memory.place_operands(module, function, machine, private_bytes)
    facts = facts._replace(private_bytes=private_bytes)
    if suspends or variant.width > 1:
        divergence = Divergence(function, variant.width)
        for loop in spins:
            if divergence.starves_lanes(loop.header, watched):
                divergence.let_leavers_go_first(loop.header)
        starves = any(divergence.starves_lanes(loop.header, watched) for loop in spins)
        if starves or divergence.lanes_meet_across_branches():
            return None
        slots = widen(module, function, divergence, variant, machine, steady)
        resume.drop_unused(function, slots)
        whole = Variant(Blocks(variant.blocks.warp, variant.width), variant.width)
        for form in samplers.group_forms(module, variant.width):
            widen(module, form, Divergence(form, variant.width), whole, machine, set())
    function.attributes = [long_kernels.inlining(module)]
    function.linkage = "linkonce_odr"  # Once it has been inlined, nothing is left to compile.
    if not suspends:
        return _Lowered("straight", facts._replace(by_rows=by_rows))
    facts = facts._replace(
        frame_bytes=resume.make_resumable(module, function, slots), yields=yields
    )
    return _Lowered("waiting" if may_wait else "resumable", facts)


def _add_entry(
    module: Module, runner: str, argument_bytes: int, facts: _Facts, flushes: bool
) -> Function:
    """The entry hands its work to a runner in native/, with room for the arguments."""
    table = GlobalVariable("anyhip_facts", array(len(facts), I64))
    table.linkage, table.constant = "linkonce_odr", True
    table.initializer = Aggregate(table.content, [Constant(I64, int(fact)) for fact in facts])
    entry = Function(ENTRY, VOID, [Argument(type) for type in (PTR, PTR, I64, I64)])
    module.globals |= {table.name: table, ENTRY: entry}
    build = Builder(module)
    room = build.alloca(array(argument_bytes, I8))
    room.alignment = 64
    size = Constant(I64, argument_bytes)
    mode = build.call("anyhip_flush_denormals", I32) if flushes else None
    build.call(f"anyhip_run_{runner}", VOID, *entry.arguments, room, size)
    if mode:
        build.call("anyhip_restore_mode", VOID, mode)
    build.ret()
    entry.blocks = [build.block]
    return entry


def _add_turn(module: Module) -> Function:
    turn = Function("anyhip_turn", I32, [Argument(type) for type in (PTR, PTR, I64, I32)])
    build = Builder(module)
    build.ret(build.call("anyhip_groups_turn", I32, *turn.arguments))
    turn.linkage, turn.blocks, module.globals[turn.name] = "linkonce_odr", [build.block], turn
    return turn


def _compile(module: Module, machine: Machine, variant: Variant, options: Options) -> bytes:
    maths.choose_routines(module, machine)
    atomics.flush_float_sums(module)
    halves.fuse_in_floats(module, machine)
    if options.debug:
        debug_info.finish(module)
    source_lines.have_written(module)
    clang = [
        *toolchain.clang(),
        f"-march={machine.architecture}",
        "-fPIC",
        # LLVM returns some floats in x87 registers, which change NaNs and which fibers share.
        "-mno-x87",
        "-fno-stack-protector",
        "-fno-asynchronous-unwind-tables",
        *["-fforce-dwarf-frame"] * variant.on_fibers,
    ]
    command = [*clang, "-x", "ir", "-", "-O2", "-ffp-contract=on", "-Wno-override-module", "-c"]
    command += ["-mllvm", "-post-RA-scheduler=false"]  # The CPU reorders as well by itself.
    command += source_lines.CLANG_OPTIONS
    if variant.width > 1:
        command += ["-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops"]
    command += long_kernels.prepare(module)
    if machine.has_gathers:  # LLVM would otherwise branch for each lane on some CPUs.
        command += toolchain.direct("-target-feature", "+fast-gather")
    module.preamble = ['target triple = "x86_64-unknown-linux-gnu"']
    warp = f"-DWARP={variant.blocks.warp}"
    with ExitStack() as files:
        names = ["targets/cpu/native/fibers.c"] * variant.on_fibers
        names += checking.SUPPORT * options.check + covering.SUPPORT * options.cover
        for name in [*names, "targets/cpu/native/groups.c"]:
            command += files.enter_context(
                native_code.linked(
                    name,
                    [*clang, "-ffreestanding", "-fno-unroll-loops", "-fno-vectorize", warp],
                    machine.identity,
                )
            )
        return toolchain.run(command, to_text(module).encode()).data
