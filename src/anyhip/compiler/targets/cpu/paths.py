"""Chooses how a kernel runs: in vectors, a thread at a time, or on fibers."""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from anyhip.compiler.frontend.linkage import WARP_PRIMITIVES, is_library
from anyhip.compiler.ir.flow import Flow
from anyhip.compiler.ir.model import SHARED_SPACE, Function, Instruction, Module
from anyhip.compiler.targets.cpu import costs, indices, interleave, waits
from anyhip.compiler.targets.cpu.lockstep import Steps
from anyhip.compiler.targets.cpu.machine import Machine
from anyhip.compiler.targets.cpu.variant import Blocks, Rows, Variant

_MAX_WIDENED_VALUE_BYTES = 256
_MAX_WIDENING_SECONDS = 2  # Past this, vectors are unlikely to save what they cost.
_SMALL_KERNEL, _LARGE_KERNEL = 300, 1000  # Instructions.
# The costs are rough, so the usual way is left only for one that looks this much cheaper.
_CLEAR_GAIN = 1.3
# Along y or z a grid may have few blocks, which would leave lanes idle.
_GAIN_ACROSS_BLOCKS = 3
_X, _Y = "__anyhip_thread_x", "__anyhip_thread_y"
# What lets a kernel see the number of a thread within its block.
_SEES_THREAD_NUMBERS = {"__anyhip_lane", "__anyhip_thread_index", "__anyhip_assert_fail", "vprintf"}
_HOLD_UP = "lanes may wait for each other in a loop or across branches"
_JUMPS = "it jumps into the middle of a loop"


class Path(NamedTuple):
    variant: Variant
    description: str  # For users, with the reason if the path is a slow one.


def candidates(
    module: Module, kernel: Function, steps: Steps, blocks: Blocks, machine: Machine
) -> list[Path]:
    """The ways to run a kernel, fastest first. The last is right whatever its lanes do; the others
    are if lanes in step never hold each other up, which only widening finds out."""
    code, flow = list(kernel.instructions()), Flow(kernel)

    def fibers(reason: str) -> Path:
        return Path(Variant(blocks, 0), f"fibers: {reason}")

    def scalar(reason: str) -> Path:
        return Path(Variant(blocks, 1), f"scalar: {reason}")

    def vectors(variant: Variant) -> Path:
        return Path(variant, f"vectors of {variant.width}")

    if blocks.on_fibers:
        return [fibers("a thread may wait in a function that is called through a pointer")]
    if reason := _need_of_stacks(module, kernel, flow, steps):
        return [fibers(reason)]
    if any(i.callee in WARP_PRIMITIVES for i in code) or steps[kernel]:
        return (
            [vectors(_in_warps(kernel, blocks)), fibers(_HOLD_UP)]
            if flow.reducible
            else [fibers(_JUMPS)]
        )
    # With a fence between them, a warp's plain accesses to global memory are in step too.
    if flow.reducible and any(map(waits.is_fence, code)):
        return [vectors(_in_warps(kernel, blocks)), scalar(_HOLD_UP)]
    widest = max(instruction.type.size for instruction in code)
    if costs.seconds_to_widen(flow) > _MAX_WIDENING_SECONDS:
        return [scalar("vector code would take too long to compile")]
    if widest > _MAX_WIDENED_VALUE_BYTES:
        return [scalar(f"it has a value of {widest} bytes")]
    if not flow.reducible:
        return [scalar(_JUMPS)]
    has_shared = any(variable.space == SHARED_SPACE for variable in module.variables)
    is_small = len(code) < _SMALL_KERNEL
    # The checker is called once for a group, and sees lanes collide only in one.
    calls_checker = any(i.callee.startswith("__anyhip_inspect") for i in code)
    # Lanes that retry a compare-and-swap on one word get through one at a time.
    retries = any(i.op == "cmpxchg" for loop in flow.loops for i in loop.instructions())
    if is_small and retries and not (has_shared or calls_checker):
        return [scalar("its threads retry a compare-and-swap")]
    if blocks.is_alone:
        return [scalar("it has one thread")]
    cheapest = _cheapest_rows(kernel, flow, blocks, machine, has_shared, calls_checker)
    if cheapest is None:
        return [scalar("vectors are estimated to be slower")]
    factor = cheapest.row_factor
    # Wider groups take fewer turns, but only small kernels have the registers for them.
    strides = is_small and machine.has_masks and any(map(interleave.steps_by_grid, flow.loops))
    if factor >= 32 and (has_shared or strides or calls_checker):
        width = 32
    elif factor == 8 and cheapest.rows != Rows.ACROSS_BLOCKS:
        width = 8
    else:
        width = 8 if len(code) > _LARGE_KERNEL and costs.fills_registers(code, machine) else 16
    return [vectors(cheapest._replace(width=width)), scalar(_HOLD_UP)]


def _in_warps(kernel: Function, blocks: Blocks) -> Variant:
    if blocks.x_factor == blocks.warp or blocks.one_row:
        return Variant(blocks, blocks.warp)
    joins = (blocks.whole_planes or blocks.one_plane) and indices.joins_rows(kernel, _Y)
    return Variant(blocks, blocks.warp, Rows.WHOLE_PLANE if joins else Rows.WHOLE_BLOCK)


def _cheapest_rows(
    kernel: Function,
    flow: Flow,
    blocks: Blocks,
    machine: Machine,
    has_shared: bool,
    needs_lanes: bool,
) -> Variant | None:
    """Which neighbours to run as lanes, or nothing if threads are faster one at a time."""
    calls = {i.callee for i in kernel.instructions() if i.op == "call"}
    may_reorder = calls.isdisjoint(_SEES_THREAD_NUMBERS) and all(map(is_library, calls))
    may_span = may_reorder and not has_shared and calls.isdisjoint(waits.COLLECTIVE)
    # Where threads take turns, those that have nothing to do cost scalar code much.
    takes_turns = not may_span or any(map(interleave.steps_by_grid, flow.loops))
    in_scalars = costs.in_scalars(flow, machine) * (_CLEAR_GAIN if takes_turns else 1)
    options: dict[Variant | None, float] = {None: inf if needs_lanes else in_scalars}

    def offer(rows: Rows, axis: str = "x", caution: float = 1) -> None:
        variant = Variant(blocks, 1, rows, axis)
        options[variant] = caution * costs.in_vectors(flow, machine, variant.lane_primitive)

    def may_join(axis: str, is_narrow: bool) -> bool:
        """Across blocks, groups take no turns, which a loop in a block of some width may need."""
        return (
            may_span
            and (is_narrow or not flow.loops)
            and indices.joins_rows(kernel, f"__anyhip_block_{axis}", axis)
        )

    is_ragged = blocks.x_factor < 16
    if is_ragged and not (blocks.one_row or blocks.few_threads) and indices.joins_rows(kernel, _Y):
        offer(Rows.WHOLE_PLANE)
    elif (may_span and blocks.x == 1) or (is_ragged and may_join("x", bool(blocks.x))):
        offer(Rows.ACROSS_BLOCKS)
    elif not blocks.x:
        offer(Rows.IN_BLOCK)
    elif not blocks.few_threads:
        # Both coordinates vary within a group, and each takes a division.
        along_both = (costs.in_vectors(flow, machine, axis) for axis in (_X, _Y))
        options[Variant(blocks, 1, Rows.WHOLE_BLOCK)] = 2 * max(along_both)
    if may_reorder and blocks.y_factor and _Y in calls:
        caution = _CLEAR_GAIN if blocks.y_factor > 1 else _GAIN_ACROSS_BLOCKS + 1
        offer(Rows.IN_BLOCK, "y", caution if may_join("y", False) else _CLEAR_GAIN)
    for axis in "yz":
        is_thin = may_span and blocks.one_row
        if f"__anyhip_block_{axis}" in calls and (is_thin or may_join(axis, not blocks.y_factor)):
            across = Variant(blocks, 1, Rows.ACROSS_BLOCKS, axis)
            if costs.has_neighbours(flow, across.lane_primitive):
                offer(Rows.ACROSS_BLOCKS, axis, _GAIN_ACROSS_BLOCKS)
    return min(options, key=options.__getitem__)


def _need_of_stacks(module: Module, kernel: Function, flow: Flow, steps: Steps) -> str:
    """Why a thread may have to stop where its state cannot be laid out in a frame, if it may."""

    def is_dynamic(alloca: Instruction) -> bool:
        return bool(alloca.operands) or alloca not in flow.entry.instructions

    beyond_passes = [f for f in module.functions if f is not kernel or not flow.reducible]
    for function in beyond_passes:
        if steps.get(function) or any(
            i.callee in waits.COLLECTIVE for i in function.instructions()
        ):
            return _JUMPS if function is kernel else "threads meet or wait behind a recursive call"
    has_dynamic = any(i.op == "alloca" and is_dynamic(i) for i in kernel.instructions())
    return "it calls alloca" if has_dynamic else ""
