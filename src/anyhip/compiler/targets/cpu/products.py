"""The functions that make a warp's product of tiles.

Each operand lies in memory, as a vector for each of a lane's registers. A factor is first prepared:
a function adds tables of its elements, in the total's type and in the order that suits the product.
Any number of products can then use it. The product adds to the total in place.
"""

from __future__ import annotations

from typing import NamedTuple

from anyhip.compiler.ir import types
from anyhip.compiler.ir.builder import Builder, reshaped
from anyhip.compiler.ir.model import Argument, Block, Constant, Function, Module, Value
from anyhip.compiler.ir.types import FLOAT, HALF, I32, I64, PTR, VOID, Type
from anyhip.compiler.ptx.fragments import LANES, Layout, Product, per_register
from anyhip.compiler.ptx.kinds import KINDS
from anyhip.compiler.targets.cpu import transposes

QUAD = 4  # Lanes. Those of a quad hold neighbouring elements of one row.
ALIGNMENT = 64  # Of an operand.
_SPARE_REGISTERS = 8  # How many of the CPU's can hold a factor for the whole of a product.

Holders = tuple[tuple[int, int], ...]  # For each lane: which element of which lane it needs.


class Operand(NamedTuple):
    registers: int
    size: int  # In bytes, with the tables.
    prepare: str = ""  # The function that takes its address and makes the tables, if it has any.


class Plan(NamedTuple):
    multiply: str  # The function that takes the addresses of the three operands.
    left: Operand
    right: Operand
    total: Operand


def define(module: Module, primitive: str, vector_bytes: int) -> Plan:
    """Adds the functions for a primitive to the module."""
    product, name = Product.named(primitive), "vectors." + primitive.lstrip("_")
    register = types.vector(vector_bytes // product.total_type.size, product.total_type)
    loop, (lefts, rights, totals) = _Loop(module, register), product.layouts()
    left, right = _Factor(loop, product.left, lefts), _Factor(loop, product.right, rights)
    build, total = loop.build, Argument(PTR)
    cells = [loop.piece_of(loop.row(loop.before, total, index)) for index in range(len(totals))]
    sums: list[Value] = [build.load(register, cell) for cell in cells]
    for k in range(product.k):
        for index, places in enumerate(totals):
            x = left.at([(matrix, p, k) for matrix, p, _ in places])
            y = right.at([(matrix, q, k) for matrix, _, q in places])
            sums[index] = _accumulate(build, product, x, y, sums[index])
    for result, cell in zip(sums, cells, strict=True):
        build.store(result, cell)
    _add_function(module, name, [left.address, right.address, total], loop.finish())
    factors = left.finish(name + "left"), right.finish(name + "right")
    return Plan(name, *factors, Operand(len(totals), len(totals) * loop.row_type.size))


def _add_function(
    module: Module, name: str, arguments: list[Argument], blocks: list[Block]
) -> None:
    function = module.globals[name] = Function(name, VOID, arguments)
    function.blocks, function.linkage, function.attributes = blocks, "internal", ["noinline"]


def _accumulate(build: Builder, product: Product, left: Value, right: Value, total: Value) -> Value:
    if product.left == "b1":
        bits = build.call("llvm.ctpop", total.type, build.binary(product.how, left, right))
        return build.binary("add", total, bits)
    intrinsic = "llvm.fma" if product.left == "f64" else "llvm.fmuladd"
    return build.call(intrinsic, total.type, left, right, total)


def _unpack(build: Builder, words: Value, kind: str, part: int) -> Value:
    """One element of each register, in the type of the total."""
    floats, bits = reshaped(words.type, FLOAT), KINDS[kind].bits
    if kind in ("f64", "b1"):
        return words
    if kind == "f16":
        halves = build.cast("bitcast", words, types.vector(2 * words.type.length, HALF))
        both = transposes.apart(build, build.cast("fpext", halves, reshaped(halves.type, FLOAT)))
        return build.shuffle(both, range(part, halves.type.length, 2))
    at_top = build.binary("shl", words, 32 - bits * (part + 1))
    if kind in ("bf16", "tf32"):
        return build.cast(
            "bitcast", build.binary("and", at_top, -1 << (16 if bits == 16 else 13)), floats
        )
    number = build.binary("ashr" if KINDS[kind].signed else "lshr", at_top, 32 - bits)
    return build.cast("sitofp", number, floats)


class _Factor:
    """Finds, for the lanes in one of the CPU's registers, the elements of a factor that they need.

    The left one's are in their own quads, and every quad needs the same of the right one. Only
    sm_70's layout has neither, and there the elements are gathered beforehand.
    """

    def __init__(self, loop: _Loop, kind: str, layout: Layout) -> None:
        self._loop, self._kind, self._parts = loop, kind, per_register(kind)
        self._word = loop.register.element if kind == "f64" else I32
        self._holders = {
            place: (index, lane)
            for index, row in enumerate(layout)
            for lane, place in enumerate(row)
        }
        self._fetched: dict[Holders, Value] = {}
        self._tables: dict[int, Value] = {}
        self._registers = self._rows = len(layout) // self._parts
        self._is_small = len(layout) * LANES // QUAD <= _SPARE_REGISTERS
        # Where it lies, for the product and for the function that prepares it.
        self.address, self._own = Argument(PTR), Argument(PTR)
        self._prepare = Builder(loop.build.module)

    def at(self, places: list[tuple[int, int, int]]) -> Value:
        holders = tuple(self._holders[place] for place in places)
        if holders not in self._fetched:
            self._fetched[holders] = self._fetch(holders)
        return self._fetched[holders]

    def finish(self, name: str) -> Operand:
        size = self._rows * self._loop.row_type.size
        if self._rows == self._registers:
            return Operand(self._registers, size)
        self._prepare.ret()
        _add_function(self._prepare.module, name, [self._own], [self._prepare.block])
        return Operand(self._registers, size, name)

    def _fetch(self, holders: Holders) -> Value:
        loop, (index, first) = self._loop, holders[0]
        build, length, element = loop.build, loop.register.length, loop.register.element
        if length >= QUAD and holders == tuple((index, n - n % QUAD + first) for n in range(LANES)):
            own = loop.piece_of(self._in_order(index))
            if length == QUAD:
                return build.splat(build.load(element, build.offset(own, first, element)), QUAD)
            return build.shuffle(build.load(loop.register, own), [n for _, n in holders[:length]])
        if length >= QUAD and holders == tuple((index, first + n % QUAD * 8) for n in range(LANES)):
            build, quad = loop.before if self._is_small else build, types.vector(QUAD, element)
            found = build.load(quad, build.offset(self._transposed(index), first, quad))
            return build.shuffle(found, [n % QUAD for n in range(length)])
        used = sorted({index for index, _ in holders})
        joined = self._prepare.concatenate([self._elements(self._words(i), i) for i in used])
        gathered = self._prepare.shuffle(joined, [used.index(i) * LANES + n for i, n in holders])
        return build.load(loop.register, loop.piece_of(self._keep(gathered)))

    def _words(self, index: int) -> Value:
        row = self._loop.row(self._prepare, self._own, index // self._parts)
        return self._prepare.load(types.vector(LANES, self._word), row)

    def _elements(self, words: Value, index: int) -> Value:
        return _unpack(self._prepare, words, self._kind, index % self._parts)

    def _keep(self, vector: Value) -> Value:
        """Makes it a table. Returns where the product finds that."""
        loop, self._rows = self._loop, self._rows + 1
        self._prepare.store(vector, loop.row(self._prepare, self._own, self._rows - 1))
        return loop.row(loop.before, self.address, self._rows - 1)

    def _in_order(self, index: int) -> Value:
        if self._word == self._loop.register.element:
            return self._loop.row(self._loop.before, self.address, index)
        if index not in self._tables:
            self._tables[index] = self._keep(self._elements(self._words(index), index))
        return self._tables[index]

    def _transposed(self, index: int) -> Value:
        """A vector as 4 rows of 8, in columns."""
        if index not in self._tables:
            build = self._prepare
            words = transposes.to_records(build, build.pieces(self._words(index), 8))
            self._tables[index] = self._keep(self._elements(words, index))
        return self._tables[index]


class _Loop:
    """Over the lanes, as many at a time as fit in one of the CPU's registers."""

    def __init__(self, module: Module, register: Type) -> None:
        self.register, self.row_type = register, types.vector(LANES, register.element)
        self.before, self.build = Builder(module), Builder(module)
        self._piece = self.build.phi(I64, [(Constant(I64, 0), self.before.block)])

    def row(self, build: Builder, operand: Value, index: int) -> Value:
        return build.offset(operand, index, self.row_type)

    def piece_of(self, row: Value) -> Value:
        return self.build.offset(row, self._piece, self.register)

    def finish(self) -> list[Block]:
        build, after = self.build, Builder(self.build.module)
        self._piece.operands.append(following := build.binary("add", self._piece, 1))
        self._piece.targets.append(build.block)
        goes_on = build.compare("ult", following, LANES // self.register.length)
        build.branch(goes_on, build.block, after.block)
        self.before.jump(build.block)
        after.ret()
        return [self.before.block, build.block, after.block]
