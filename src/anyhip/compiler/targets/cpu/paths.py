"""Chooses how a kernel runs: in vectors, a thread at a time, or on fibers."""

from __future__ import annotations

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
_SMALL_KERNEL = 300  # Instructions.
# The costs are rough, so the usual way is left only for one that looks this much cheaper.
_CLEAR_GAIN = 1.3
_X, _Y, _BLOCK_X = "__anyhip_thread_x", "__anyhip_thread_y", "__anyhip_block_x"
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
    # Lanes that retry a compare-and-swap on one word get through one at a time.
    retries = any(i.op == "cmpxchg" for loop in flow.loops for i in loop.instructions())
    if is_small and retries and not has_shared:
        return [scalar("its threads retry a compare-and-swap")]
    rows = _cheapest_rows(kernel, flow, blocks, machine, has_shared)
    if rows is None:
        return [scalar("vectors are estimated to be slower")]
    factor = Variant(blocks, 1, rows).row_factor
    # Wider groups take fewer turns, but only small kernels have the registers for them.
    strides = is_small and machine.has_masks and any(map(interleave.steps_by_grid, flow.loops))
    calls_checker = any(i.callee.startswith("__anyhip_inspect") for i in code)  # Once for a group.
    if factor >= 32 and (has_shared or strides or calls_checker):
        return [vectors(Variant(blocks, 32, rows)), scalar(_HOLD_UP)]
    width = 8 if factor == 8 and rows != Rows.ACROSS_BLOCKS else 16
    return [vectors(Variant(blocks, width, rows)), scalar(_HOLD_UP)]


def _in_warps(kernel: Function, blocks: Blocks) -> Variant:
    if blocks.x_factor == blocks.warp or blocks.one_row:
        return Variant(blocks, blocks.warp)
    joins = (blocks.whole_planes or blocks.one_plane) and indices.joins_rows(kernel, _Y)
    return Variant(blocks, blocks.warp, Rows.WHOLE_PLANE if joins else Rows.WHOLE_BLOCK)


def _cheapest_rows(
    kernel: Function, flow: Flow, blocks: Blocks, machine: Machine, has_shared: bool
) -> Rows | None:
    """Which neighbours to run as lanes, or nothing if threads are faster one at a time."""
    calls = {i.callee for i in kernel.instructions() if i.op == "call"}
    may_reorder = calls.isdisjoint(_SEES_THREAD_NUMBERS) and all(map(is_library, calls))
    may_span = may_reorder and not has_shared and calls.isdisjoint(waits.COLLECTIVE)

    def cost(axis: str) -> float:
        return costs.in_vectors(flow, machine, axis)

    options: dict[Rows | None, float] = {None: _CLEAR_GAIN * costs.in_scalars(flow, machine)}
    is_ragged = blocks.x_factor < 16
    if is_ragged and not (blocks.one_row or blocks.few_threads) and indices.joins_rows(kernel, _Y):
        options[Rows.WHOLE_PLANE] = cost(_X)
    elif may_span and blocks.x == 1:
        options[Rows.ACROSS_BLOCKS] = cost(_BLOCK_X)
    # Across blocks, groups take no turns, which a loop in a block of some width may need.
    elif (
        may_span
        and is_ragged
        and (blocks.x or not flow.loops)
        and indices.joins_rows(kernel, _BLOCK_X)
    ):
        options[Rows.ACROSS_BLOCKS] = cost(_X)
    elif not blocks.x:
        options[Rows.ALONG_X] = cost(_X)
    elif not blocks.few_threads:
        # Both coordinates vary within a group, and each takes a division.
        options[Rows.WHOLE_BLOCK] = 2 * max(cost(_X), cost(_Y))
    if may_reorder and blocks.y_factor:
        options[Rows.ALONG_Y] = _CLEAR_GAIN * cost(_Y)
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
