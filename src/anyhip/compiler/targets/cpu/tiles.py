"""A warp's matrix product, as one function of vectors that hold an element for each lane."""

from __future__ import annotations

from anyhip.compiler.ir import types
from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.model import Argument, Function, Instruction, Module, Value, poison
from anyhip.compiler.ir.types import PTR, VOID, Type
from anyhip.compiler.ptx.fragments import LANES, PRODUCT, Layout, Product
from anyhip.compiler.ptx.terms import join
from anyhip.compiler.ptx.writer import Writer
from anyhip.compiler.targets.cpu.operands import Operands

_PREFIX = PRODUCT.removeprefix("__")
_FIBERS_VECTOR_BYTES = 32


def is_product(call: Instruction) -> bool:
    return call.callee.startswith(_PREFIX)


def widen(operands: Operands, call: Instruction) -> Value:
    """In a group that is a warp."""
    group, elements = operands.group, call.arguments[2:]  # After the context and the lane.
    function = _define(group.module, call.callee, elements[0].type, group.machine.vector_bytes)
    vectors = [group.freeze(operands.wide(element)) for element in elements]
    return group.call(function.name, function.returns, *vectors)


def define_for_fibers(module: Module) -> None:
    """The lanes put their elements on the first one's stack, and it multiplies for all."""
    for primitive in module.functions:
        if primitive.name.startswith(PRODUCT):
            _gather_in_first_lane(module, primitive)


def _gather_in_first_lane(module: Module, primitive: Function) -> None:
    writer = Writer(module)
    build, start, everyone = writer.build, writer.build.block, writer.integer(-1)
    lane, elements = writer.term(primitive.arguments[0]), primitive.arguments[1:]
    wide = _define(module, primitive.name, elements[0].type, _FIBERS_VECTOR_BYTES)
    vector = wide.arguments[0].type
    own = writer.term(build.alloca(types.array(len(elements), vector)))
    first = join([writer.shuffle(half, lane.like(0)) for half in own.split(32)]).viewed_as(PTR)
    rows = [first.offset(index * vector.size) for index in range(len(elements))]
    cells = [row.offset(lane * vector.element.size).value for row in rows]
    for element, cell in zip(elements, cells, strict=True):
        build.store(element, cell)
    writer.effect("__anyhip_warp_sync", VOID, everyone)
    with writer.when(lane.eq(0)):
        totals = build.call(wide.name, wide.returns, *(build.load(vector, r.value) for r in rows))
        for index in range(len(wide.returns.members)):
            build.store(build.extract(totals, index), rows[index].value)
    writer.effect("__anyhip_warp_sync", VOID, everyone)
    result: Value = poison(primitive.returns)
    for index, member in enumerate(primitive.returns.members):
        result = build.insert(result, build.load(member, cells[index]), index)
    writer.effect("__anyhip_warp_sync", VOID, everyone)
    build.ret(result)
    primitive.blocks, primitive.linkage = [start, *writer.blocks], "internal"


class _Factor:
    """Picks elements out of the vectors of one factor."""

    def __init__(self, build: Builder, layout: Layout, vectors: list[Argument]) -> None:
        self._build, self._vectors = build, vectors
        self._holders = {
            place: (index, lane)
            for index, row in enumerate(layout)
            for lane, place in enumerate(row)
        }
        self._picked: dict[tuple[tuple[int, int], ...], Value] = {}

    def at(self, places: list[tuple[int, int, int]]) -> Value:
        holders = tuple(self._holders[place] for place in places)
        if holders not in self._picked:
            used = sorted({index for index, _ in holders})
            joined = self._build.concatenate([self._vectors[index] for index in used])
            lanes = [used.index(index) * LANES + lane for index, lane in holders]
            self._picked[holders] = self._build.shuffle(joined, lanes)
        return self._picked[holders]


def _define(module: Module, primitive: str, element: Type, vector_bytes: int) -> Function:
    """It works through one register's worth of lanes at a time, whose totals stay in registers."""
    name = "vectors." + primitive.lstrip("_")
    if name in module.globals:
        return module.function(name)
    product, build, vector = Product.named(primitive), Builder(module), types.vector(LANES, element)
    layouts = product.layouts()
    lefts, rights, starts = ([Argument(vector) for _ in layout] for layout in layouts)
    left, right = _Factor(build, layouts[0], lefts), _Factor(build, layouts[1], rights)
    length = vector_bytes // element.size
    totals = [build.pieces(start, length) for start in starts]
    for piece in range(LANES // length):
        for k in range(product.k):
            for total, layout in zip(totals, layouts[2], strict=True):
                places = layout[piece * length : (piece + 1) * length]
                x = left.at([(matrix, p, k) for matrix, p, _ in places])
                y = right.at([(matrix, q, k) for matrix, _, q in places])
                total[piece] = _accumulate(build, product.operation, x, y, total[piece])
    result: Value = poison(types.struct([vector] * len(totals)))
    for index, total in enumerate(totals):
        result = build.insert(result, build.concatenate(total), index)
    build.ret(result)
    function = module.globals[name] = Function(name, result.type, [*lefts, *rights, *starts])
    function.blocks, function.linkage, function.attributes = [build.block], "internal", ["noinline"]
    return function


def _accumulate(build: Builder, operation: str, left: Value, right: Value, total: Value) -> Value:
    if operation in ("and", "xor"):
        bits = build.call("llvm.ctpop", total.type, build.binary(operation, left, right))
        return build.binary("add", total, bits)
    return build.call(
        "llvm.fma" if operation == "f64" else "llvm.fmuladd", total.type, left, right, total
    )
