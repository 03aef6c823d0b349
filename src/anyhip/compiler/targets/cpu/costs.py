"""Estimates what one thread of a kernel costs, in cycles, on each path that it might take.

The figures are rough ones for current x86 cores. They need only show where one path is several
times slower than another.
"""

from __future__ import annotations

from anyhip.compiler.frontend.linkage import is_library
from anyhip.compiler.ir.flow import Flow, Loop
from anyhip.compiler.ir.model import DIVISIONS, Block, Instruction, Value, integer_of
from anyhip.compiler.targets.cpu import lane_shapes, waits
from anyhip.compiler.targets.cpu.interleave import steps_by_grid
from anyhip.compiler.targets.cpu.lane_shapes import VARYING, Shape, rough_shapes
from anyhip.compiler.targets.cpu.machine import Machine

_TURNS = 16  # How often a loop is taken to go round.
_WIDTH = 16
# In scalar code, where several instructions issue in each cycle.
_OPERATION, _ACCESS, _DIVISION, _MATHS, _STOP, _THREAD = 0.3, 0.5, 6, 20, 8, 1.5
_REAL_LATENCY = 3  # A sum of reals may not be reordered, so each turn waits for the last.
# For each lane of a group.
_GATHER, _BY_LANES = 1.5, 3.5
_FREE = ("phi", "br", "ret", "bitcast", "freeze", "getelementptr", "extractvalue", "insertvalue")


def seconds_to_widen(flow: Flow) -> float:
    """To make a kernel's vector code and compile it. Masks make branches and accesses dear."""
    code = [i for block in flow.blocks for i in block.instructions]
    accesses = sum(i.op in ("load", "store") for i in code)
    return 0.0002 * len(code) + 0.001 * accesses + 0.004 * len(flow.blocks)


def in_vectors(flow: Flow, machine: Machine, axis: str) -> float:
    """With neighbours along `axis`, the name of a primitive, as the lanes."""

    def seed(call: Instruction) -> Shape | None:
        if call.callee == axis:
            return Shape(1, 4)
        return VARYING if _is_call(call) else None

    shape = rough_shapes(flow.blocks, _WIDTH, seed)

    def cost(instruction: Instruction) -> float:
        op = instruction.op
        if op in _FREE:
            return 0
        if _is_call(instruction) or op in ("atomicrmw", "cmpxchg"):
            return _scalar(instruction) + _BY_LANES * (not shape(instruction.operands[0]).uniform)
        if all(shape(operand).uniform for operand in instruction.operands):
            return _scalar(instruction) / _WIDTH
        if op not in ("load", "store"):
            size = max(value.type.size for value in (instruction, *instruction.operands[:1]))
            return _scalar(instruction) * 1.5 * max(size, 4) / machine.vector_bytes
        size = instruction.accessed_type.size
        stride = lane_shapes.likely_stride(instruction.address, shape)
        if waits.is_private(instruction.address) and stride == 0:
            stride = size  # The lanes' arrays are interleaved.
        if stride is not None and abs(stride) <= 64:
            shuffles = 1 if abs(stride) <= size else 3
            return shuffles * max(size, 4) / machine.vector_bytes
        can_gather = size >= 4 and (machine.has_gathers if op == "load" else machine.has_masks)
        # A stride that is known only at run time is as likely to be one element as not.
        return (_GATHER if can_gather else _BY_LANES) / (1 + shape(instruction.address).even)

    return sum(_turns(flow, block) * sum(map(cost, block.instructions)) for block in flow.blocks)


def in_scalars(flow: Flow, machine: Machine) -> float:
    """With threads run one at a time, where LLVM vectorises the simple loops within a thread."""
    total, outer = _THREAD, {loop.parent for loop in flow.loops}
    for block in flow.blocks:
        cost, loop = sum(map(_scalar, block.instructions)), flow.loop_of.get(block)
        if loop and any(phi.type.kind == "float" for phi in block.phis) and block is loop.header:
            cost = max(cost, _REAL_LATENCY)
        elif loop and loop not in outer and _walks_rows(flow, loop):
            cost *= 8 / machine.vector_bytes
        if loop and block is loop.header and steps_by_grid(loop):
            cost += _STOP
        total += _turns(flow, block) * cost
    return total


def _walks_rows(flow: Flow, loop: Loop) -> bool:
    """Whether a loop has no branches or calls, and each turn's accesses are next to the last's."""
    code = loop.instructions()
    if len(loop.blocks) > 2 or any(_is_call(i) or _is_maths(i) for i in code):
        return False
    steps: dict[Value, Shape] = dict.fromkeys(loop.header.phis, VARYING)
    for phi in loop.header.phis:
        for step in (v for v in phi.operands if isinstance(v, Instruction) and phi in v.operands):
            amount = integer_of(step.operands[-1])
            if step.op in ("add", "getelementptr") and amount:
                steps[phi] = Shape(amount * (step.source.size or 1))
    shape = rough_shapes([b for b in flow.blocks if b in loop.blocks], _WIDTH, steps.get)
    return all(
        i.op in ("load", "store") and shape(i.address).stride in (0, i.accessed_type.size)
        for i in code
        if i.op in ("load", "store", "atomicrmw", "cmpxchg")
    )


def _scalar(instruction: Instruction) -> float:
    op = instruction.op
    if op in _FREE or instruction.callee.startswith(
        ("__anyhip_thread", "__anyhip_block", "__anyhip_grid_dim")
    ):
        return 0
    if instruction.callee in (waits.BARRIER, waits.YIELD):
        return _STOP
    if _is_maths(instruction) or _is_call(instruction):
        return _MATHS
    if op in (*DIVISIONS, "fdiv") or instruction.callee.startswith("llvm.sqrt"):
        return _DIVISION
    return _ACCESS if op in ("load", "store") else _OPERATION


def _is_call(instruction: Instruction) -> bool:
    return instruction.op == "call" and not is_library(instruction.callee)


def _is_maths(instruction: Instruction) -> bool:
    slow = ("sin", "cos", "tan", "exp", "log", "pow", "erf", "cbrt", "sampler")
    return any(name in instruction.callee for name in slow)


def _turns(flow: Flow, block: Block) -> int:
    turns, loop = 1, flow.loop_of.get(block)
    while loop:
        turns, loop = turns * _TURNS, loop.parent
    return turns
