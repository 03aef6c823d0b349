"""Estimates what one thread of a kernel costs, in cycles, on each path that it might take.

The figures are rough ones for current x86 cores. They need only show where one path is several
times slower than another.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from anyhip.compiler.frontend.linkage import is_library
from anyhip.compiler.ir.flow import Flow, Loop, closure
from anyhip.compiler.ir.model import DIVISIONS, Block, Instruction, Value, integer_of
from anyhip.compiler.targets.cpu import lane_shapes, waits
from anyhip.compiler.targets.cpu.interleave import steps_by_grid
from anyhip.compiler.targets.cpu.lane_shapes import VARYING, Shape, rough_shapes
from anyhip.compiler.targets.cpu.machine import Machine
from anyhip.compiler.targets.cpu.records import split

_TURNS = 16  # How often a loop is taken to go round.
_SELDOM = 1 / 64
_WIDTH = 16
# In scalar code, where several instructions issue in each cycle.
_OPERATION, _ACCESS, _DIVISION, _MATHS, _STOP, _THREAD = 0.3, 0.5, 6, 20, 8, 1.5
_REAL_LATENCY = 3  # A sum of reals may not be reordered, so each turn waits for the last.
# For each lane of a group.
_GATHER, _SCATTER, _BY_LANES = 2.5, 4, 4.5
_FREE = ("phi", "br", "ret", "bitcast", "freeze", "getelementptr", "extractvalue", "insertvalue")


def seconds_to_widen(flow: Flow) -> float:
    """To make a kernel's vector code and compile it. Masks make branches and accesses dear."""
    code = [i for block in flow.blocks for i in block.instructions]
    accesses = sum(i.op in ("load", "store") for i in code)
    return 0.0002 * len(code) + 0.001 * accesses + 0.004 * len(flow.blocks)


def in_vectors(flow: Flow, machine: Machine, axis: str) -> float:
    """With neighbours along `axis`, the name of a primitive, as the lanes."""
    shape = rough_shapes(flow.blocks, _WIDTH, lane_shapes.along(axis, 1))
    walking = {
        i for loop in flow.loops for i, step in _steps(flow, loop).items() if _is_next(i, step)
    }

    record_bytes = {i: n for block in flow.blocks for i, n in _record_bytes(block).items()}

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
        if op == "load":
            scattered = _GATHER if machine.has_gathers else _BY_LANES
        else:
            scattered = _SCATTER if machine.has_masks and size >= 4 else _BY_LANES
        if stride is not None and abs(stride) <= 64:
            plain, covered = max(size, 4) / machine.vector_bytes, record_bytes[instruction]
            if abs(stride) <= size:
                return plain
            # With gaps between them, the lanes' records are moved one at a time.
            has_gaps = covered < abs(stride) and (op == "store" or abs(stride) > 4 * size)
            return 3 * plain + has_gaps * scattered * size / covered
        # A stride that is known only at run time is likely to be one element, unless a loop's is.
        is_likely_dense = shape(instruction.address).even and instruction not in walking
        return scattered / (1 + 2.3 * is_likely_dense)

    return sum(runs * sum(map(cost, block.instructions)) for block, runs in _runs(flow).items())


def _record_bytes(block: Block) -> dict[Instruction, int]:
    """For each load, how much of its record the block loads. The same for stores."""
    keys = {i: (i.op, split(i.address)[0]) for i in block.instructions if i.op in ("load", "store")}
    totals = Counter[Hashable]()
    for access, key in keys.items():
        totals[key] += access.accessed_type.size
    return {access: totals[key] for access, key in keys.items()}


def has_neighbours(flow: Flow, axis: str) -> bool:
    """Whether threads that are neighbours along an axis touch neighbouring memory anywhere."""
    shape = rough_shapes(flow.blocks, _WIDTH, lane_shapes.along(axis, 1))
    accesses = (i for block in flow.blocks for i in block.instructions if i.op in ("load", "store"))
    return any(0 < (shape(access.address).stride or 0) <= 16 for access in accesses)


def fills_registers(code: list[Instruction], machine: Machine) -> bool:
    """Whether 8 lanes of a kernel's usual number fill a vector register."""
    sizes = [i.type.size for i in code if i.op not in _FREE and i.type.kind in ("int", "float")]
    return 2 * sum(8 * size >= machine.vector_bytes for size in sizes) > len(sizes)


def in_scalars(flow: Flow, machine: Machine) -> float:
    """With threads run one at a time, where LLVM vectorises the simple loops within a thread."""
    total, outer = _THREAD, {loop.parent for loop in flow.loops}
    for block, runs in _runs(flow).items():
        cost, loop = sum(map(_scalar, block.instructions)), flow.loop_of.get(block)
        if loop and any(phi.type.kind == "float" for phi in block.phis) and block is loop.header:
            cost = max(cost, _REAL_LATENCY)
        elif loop and loop not in outer and _walks_rows(flow, loop):
            cost *= 8 / machine.vector_bytes
        if loop and block is loop.header and steps_by_grid(loop):
            cost += _STOP
        total += runs * cost
    return total


def _walks_rows(flow: Flow, loop: Loop) -> bool:
    """Whether a loop has one end and no calls, and each turn's accesses are next to the last's."""
    if len(loop.exits) > 1 or any(_is_call(i) or _is_maths(i) for i in loop.instructions()):
        return False
    return all(step == 0 or _is_next(i, step) for i, step in _steps(flow, loop).items())


def _is_next(access: Instruction, step: int | None) -> bool:
    return access.op in ("load", "store") and abs(step or 0) == access.accessed_type.size


def _steps(flow: Flow, loop: Loop) -> dict[Instruction, int | None]:
    """How far each access in a loop moves from turn to turn."""
    steps: dict[Value, Shape] = dict.fromkeys(loop.header.phis, VARYING)
    for phi in loop.header.phis:
        for step in (v for v in phi.operands if isinstance(v, Instruction) and phi in v.operands):
            amount = integer_of(step.operands[-1])
            if step.op in ("add", "getelementptr") and amount:
                steps[phi] = Shape(amount * (step.source.size or 1))
    shape = rough_shapes([b for b in flow.blocks if b in loop.blocks], _WIDTH, steps.get)
    return {
        i: shape(i.address).stride if i.op in ("load", "store") else None
        for i in loop.instructions()
        if i.op in ("load", "store", "atomicrmw", "cmpxchg")
    }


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


def _runs(flow: Flow) -> dict[Block, float]:
    """How often a thread runs each block. Few come to the code for the end of an array."""
    shape = rough_shapes(flow.blocks, _WIDTH, lane_shapes.along("__anyhip_thread_x", 1))

    def usual_targets(block: Block) -> list[Block]:
        end, loop = block.terminator, flow.loop_of.get(block)
        test = end.operands[0] if end.op == "br" and end.operands else None
        is_exit = loop is not None and not loop.blocks.issuperset(end.targets)
        if is_exit or not isinstance(test, Instruction) or test.op != "icmp":
            return block.successors
        left, right = (shape(operand).stride for operand in test.operands)
        if left is None or right is None or left == right or test.flags[-1] in ("eq", "ne"):
            return block.successors
        if left > 0 and integer_of(test.operands[1]) is not None:  # It picks some of a block.
            return block.successors
        holds_before_end = (test.flags[-1][1] == "l") == (left > right)
        return [end.targets[not holds_before_end]]

    usual = closure([flow.entry], usual_targets)
    return {b: _turns(flow, b) * (1 if b in usual else _SELDOM) for b in flow.blocks}


def _turns(flow: Flow, block: Block) -> int:
    turns, loop = 1, flow.loop_of.get(block)
    while loop:
        turns, loop = turns * _TURNS, loop.parent
    return turns
