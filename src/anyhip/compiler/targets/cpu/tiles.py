"""What a warp does to whole tiles of a matrix: products and transpositions.

`products.py` has the functions that multiply, and `tile_memory.py` says where a group keeps their
operands.
"""

from __future__ import annotations

from anyhip.compiler.ir import types
from anyhip.compiler.ir.builder import Builder, rewrite
from anyhip.compiler.ir.model import Function, Instruction, Module, Value, poison
from anyhip.compiler.ir.types import I8, PTR, VOID
from anyhip.compiler.ptx.fragments import LANES, PRODUCT, TRANSPOSE
from anyhip.compiler.ptx.terms import join
from anyhip.compiler.ptx.writer import Writer
from anyhip.compiler.targets.cpu import products
from anyhip.compiler.targets.cpu.operands import Operands
from anyhip.compiler.targets.cpu.tile_memory import LOAD, STORE

QUAD = products.QUAD
_TRANSPOSE = TRANSPOSE.removeprefix("__")
_FIBERS_VECTOR_BYTES = 32


def is_operation(call: Instruction) -> bool:
    return call.callee.startswith((_TRANSPOSE, LOAD, STORE))


def widen(operands: Operands, call: Instruction) -> Value:
    """In a group that is a warp."""
    group, last = operands.group, call.arguments[-1]
    if call.callee == _TRANSPOSE:
        return _transpose(group, group.freeze(operands.wide(last)))
    row = operands.scalar(call.arguments[1])
    if call.callee.startswith(LOAD):
        return group.load(group.wide(call.type), row)
    return group.store(group.freeze(operands.wide(last)), row)


def _transpose(build: Builder, words: Value) -> Value:
    """Three rounds of x86's interleaving: of halves and of words within 16 bytes, then across."""

    def interleave(pair: list[Value], unit: int, high: int) -> Value:
        order = [n // unit % 2 * 16 + n // (2 * unit) * unit + n % unit for n in range(8)]
        return build.shuffle(pair[0], [s + 4 * high + n for s in (0, 8) for n in order], pair[1])

    halves = build.cast("bitcast", words, types.vector(64, types.integer(16)))
    rows = [
        build.shuffle(halves, [8 * row + n % 8 + n // 8 * 32 for n in range(16)])
        for row in range(4)
    ]
    pairs = [[interleave(rows[n : n + 2], 1, high) for n in (0, 2)] for high in (0, 1)]
    columns = [interleave(pair, 2, high) for pair in pairs for high in (0, 1)]
    across = [n % 4 + n // 4 % 2 * 8 + n // 8 * 4 for n in range(16)]
    joined = build.concatenate([build.shuffle(column, across) for column in columns])
    return build.cast("bitcast", joined, words.type)


def define_for_fibers(module: Module) -> None:
    for primitive in module.functions:
        if primitive.name.startswith(PRODUCT):
            _multiply_in_first_lane(module, primitive)
        elif primitive.is_defined and TRANSPOSE in module.globals:
            rewrite(module, primitive, _transpose_by_shuffles)


def _transpose_by_shuffles(build: Builder, call: Instruction) -> Value | None:
    if call.callee != TRANSPOSE:
        return None
    writer = Writer(build.module)
    writer.build = build
    lane, word = map(writer.term, call.arguments)
    first, half = (lane & 3) * 8 + (lane >> 3), (lane & 4) * 4
    return join([writer.shuffle(word, first + row).field(half, 16) for row in (0, 4)]).value


def _multiply_in_first_lane(module: Module, primitive: Function) -> None:
    """The lanes put their registers on the first one's stack, and it multiplies for all."""
    writer = Writer(module)
    build, start, everyone = writer.build, writer.build.block, writer.integer(-1)
    lane, registers = writer.term(primitive.arguments[0]), primitive.arguments[1:]
    plan = products.define(module, primitive.name, _FIBERS_VECTOR_BYTES)
    operands, unit = (plan.left, plan.right, plan.total), registers[-1].type.size
    starts = [0, plan.left.size, plan.left.size + plan.right.size]
    memory = build.alloca(types.array(starts[-1] + plan.total.size, I8))
    memory.alignment = products.ALIGNMENT
    halves = writer.term(memory).split(32)
    first = join([writer.shuffle(half, lane.like(0)) for half in halves]).viewed_as(PTR)
    column = first.offset(lane * unit)
    cells = [
        column.offset(offset + index * LANES * unit).value
        for operand, offset in zip(operands, starts, strict=True)
        for index in range(operand.registers)
    ]
    for register, cell in zip(registers, cells, strict=True):
        build.store(register, cell)
    writer.effect("__anyhip_warp_sync", VOID, everyone)
    with writer.when(lane.eq(0)):
        places = [build.offset(memory, offset) for offset in starts]
        for operand, place in zip(operands, places, strict=True):
            if operand.prepare:
                build.call(operand.prepare, VOID, place)
        build.call(plan.multiply, VOID, *places)
    writer.effect("__anyhip_warp_sync", VOID, everyone)
    result: Value = poison(primitive.returns)
    for index, cell in enumerate(cells[-plan.total.registers :]):
        result = build.insert(result, build.load(registers[-1].type, cell), index)
    writer.effect("__anyhip_warp_sync", VOID, everyone)
    build.ret(result)
    primitive.blocks, primitive.linkage = [start, *writer.blocks], "internal"
