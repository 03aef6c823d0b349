"""What a warp does to whole tiles of a matrix: products and transpositions.

A product is one function. It works in a buffer that has a vector for each of a lane's registers:
those of left, right and total. It overwrites the last.
"""

from __future__ import annotations

from anyhip.compiler.ir import types
from anyhip.compiler.ir.builder import Builder, reshaped, rewrite
from anyhip.compiler.ir.model import (
    Argument,
    Constant,
    Function,
    Instruction,
    Module,
    Value,
    poison,
)
from anyhip.compiler.ir.types import FLOAT, HALF, I64, PTR, VOID, Type
from anyhip.compiler.ptx.fragments import LANES, PRODUCT, TRANSPOSE, Layout, Product, per_register
from anyhip.compiler.ptx.kinds import KINDS
from anyhip.compiler.ptx.terms import join
from anyhip.compiler.ptx.writer import Writer
from anyhip.compiler.targets.cpu import transposes
from anyhip.compiler.targets.cpu.operands import Operands

QUAD = 4  # Lanes. Those of a quad hold neighbouring elements of one row.
_NAMES = PRODUCT.removeprefix("__"), TRANSPOSE.removeprefix("__")
_FIBERS_VECTOR_BYTES = 32

Holders = tuple[tuple[int, int], ...]  # For each lane: which element of which lane it needs.


def is_operation(call: Instruction) -> bool:
    return call.callee.startswith(_NAMES)


def widen(operands: Operands, call: Instruction) -> Value:
    """In a group that is a warp."""
    group, registers = operands.group, call.arguments[2:]  # After the context and the lane.
    vectors = [group.freeze(operands.wide(register)) for register in registers]
    if call.callee == _NAMES[1]:
        return _transpose(group, vectors[0])
    function = _define(group.module, call.callee, group.machine.vector_bytes)
    total = vectors[-1].type
    buffer = group.buffer(len(vectors) * total.size)
    cells = [group.offset(buffer, index, total) for index in range(len(vectors))]
    for vector, cell in zip(vectors, cells, strict=True):
        group.store(vector, cell)
    group.call(function.name, VOID, buffer)
    totals = [group.load(total, cell) for cell in cells[-len(call.type.members) :]]
    return group.assemble(group.wide(call.type), totals)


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
    vector = types.vector(LANES, registers[-1].type)
    function = _define(module, primitive.name, _FIBERS_VECTOR_BYTES)
    own = writer.term(build.alloca(types.array(len(registers), vector)))
    first = join([writer.shuffle(half, lane.like(0)) for half in own.split(32)]).viewed_as(PTR)
    column = first.offset(lane * vector.element.size)
    cells = [column.offset(index * vector.size).value for index in range(len(registers))]
    for register, cell in zip(registers, cells, strict=True):
        build.store(register, cell)
    writer.effect("__anyhip_warp_sync", VOID, everyone)
    with writer.when(lane.eq(0)):
        build.call(function.name, VOID, own.value)
    writer.effect("__anyhip_warp_sync", VOID, everyone)
    result: Value = poison(primitive.returns)
    for index, cell in enumerate(cells[-len(primitive.returns.members) :]):
        result = build.insert(result, build.load(vector.element, cell), index)
    writer.effect("__anyhip_warp_sync", VOID, everyone)
    build.ret(result)
    primitive.blocks, primitive.linkage = [start, *writer.blocks], "internal"


def _unpack(build: Builder, words: Value, kind: str, part: int) -> Value:
    """One element of each register, in the type of the total."""
    floats, bits = reshaped(words.type, FLOAT), KINDS[kind].bits
    if kind in ("f64", "b1"):
        return words
    if kind == "f16":
        halves = build.cast("bitcast", words, types.vector(2 * words.type.length, HALF))
        return build.cast(
            "fpext", build.shuffle(halves, range(part, halves.type.length, 2)), floats
        )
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

    def __init__(self, loop: _Loop, kind: str, layout: Layout, first: int) -> None:
        self._loop, self._kind, self._first, self._parts = loop, kind, first, per_register(kind)
        self._word = loop.register.element if kind == "f64" else types.I32
        self._holders = {
            place: (index, lane)
            for index, row in enumerate(layout)
            for lane, place in enumerate(row)
        }
        self._fetched: dict[Holders, Value] = {}
        self._tables: dict[int, Value] = {}
        self.end = first + len(layout) // self._parts

    def at(self, places: list[tuple[int, int, int]]) -> Value:
        holders = tuple(self._holders[place] for place in places)
        if holders not in self._fetched:
            self._fetched[holders] = self._fetch(holders)
        return self._fetched[holders]

    def _fetch(self, holders: Holders) -> Value:
        loop, (index, first) = self._loop, holders[0]
        build, length = loop.build, loop.register.length
        if length >= QUAD and holders == tuple((index, n - n % QUAD + first) for n in range(LANES)):
            own = loop.piece_of(loop.row(self._first + index // self._parts))
            words = build.load(reshaped(loop.register, self._word), own)
            elements = _unpack(build, words, self._kind, index % self._parts)
            return build.shuffle(elements, [lane for _, lane in holders[:length]])
        if length >= QUAD and holders == tuple((index, first + n % QUAD * 8) for n in range(LANES)):
            quad = types.vector(QUAD, loop.register.element)
            found = build.load(quad, build.offset(self._transposed(index), first, quad))
            return build.shuffle(found, [n % QUAD for n in range(length)])
        used = sorted({index for index, _ in holders})
        joined = loop.before.concatenate([self._elements(self._words(i), i) for i in used])
        gathered = loop.before.shuffle(joined, [used.index(i) * LANES + n for i, n in holders])
        return build.load(loop.register, loop.piece_of(self._keep(gathered)))

    def _words(self, index: int) -> Value:
        row = self._loop.row(self._first + index // self._parts)
        return self._loop.before.load(types.vector(LANES, self._word), row)

    def _elements(self, words: Value, index: int) -> Value:
        return _unpack(self._loop.before, words, self._kind, index % self._parts)

    def _keep(self, vector: Value) -> Value:
        table = self._loop.before.alloca(vector.type)
        self._loop.before.store(vector, table)
        return table

    def _transposed(self, index: int) -> Value:
        """A vector as 4 rows of 8, in columns. Its address is read anew in each turn, or LLVM would
        load all of it before the loop, only to spill it."""
        if index not in self._tables:
            before = self._loop.before
            words = transposes.to_records(before, before.pieces(self._words(index), 8))
            before.store(self._keep(self._elements(words, index)), cell := before.alloca(PTR))
            address = self._tables[index] = self._loop.build.load(PTR, cell)
            address.flags = ("volatile",)
        return self._tables[index]


class _Loop:
    """Over the lanes, as many at a time as fit in one of the CPU's registers."""

    def __init__(self, module: Module, register: Type) -> None:
        self.register, self.buffer = register, Argument(PTR, ["noalias"])
        self.before, self.build = Builder(module), Builder(module)
        self._piece = self.build.phi(I64, [(Constant(I64, 0), self.before.block)])

    def row(self, index: int) -> Value:
        return self.before.offset(self.buffer, index, types.vector(LANES, self.register.element))

    def piece_of(self, row: Value) -> Value:
        return self.build.offset(row, self._piece, self.register)

    def as_function(self, name: str) -> Function:
        build, after = self.build, Builder(self.build.module)
        self._piece.operands.append(following := build.binary("add", self._piece, 1))
        self._piece.targets.append(build.block)
        goes_on = build.compare("ult", following, LANES // self.register.length)
        build.branch(goes_on, build.block, after.block)
        self.before.jump(build.block)
        after.ret()
        function = Function(name, VOID, [self.buffer])
        function.blocks = [self.before.block, build.block, after.block]
        function.linkage, function.attributes = "internal", ["noinline"]
        return function


def _define(module: Module, primitive: str, vector_bytes: int) -> Function:
    name = "vectors." + primitive.lstrip("_")
    if name not in module.globals:
        product = Product.named(primitive)
        register = types.vector(vector_bytes // product.total_type.size, product.total_type)
        _multiply(loop := _Loop(module, register), product)
        module.globals[name] = loop.as_function(name)
    return module.function(name)


def _multiply(loop: _Loop, product: Product) -> None:
    build, (lefts, rights, totals) = loop.build, product.layouts()
    left = _Factor(loop, product.left, lefts, 0)
    right = _Factor(loop, product.right, rights, left.end)
    cells = [loop.piece_of(loop.row(right.end + index)) for index in range(len(totals))]
    sums: list[Value] = [build.load(loop.register, cell) for cell in cells]
    for k in range(product.k):
        for index, places in enumerate(totals):
            x = left.at([(matrix, p, k) for matrix, p, _ in places])
            y = right.at([(matrix, q, k) for matrix, _, q in places])
            sums[index] = _accumulate(build, product, x, y, sums[index])
    for total, cell in zip(sums, cells, strict=True):
        build.store(total, cell)


def _accumulate(build: Builder, product: Product, left: Value, right: Value, total: Value) -> Value:
    if product.left == "b1":
        bits = build.call("llvm.ctpop", total.type, build.binary(product.how, left, right))
        return build.binary("add", total, bits)
    intrinsic = "llvm.fma" if product.left == "f64" else "llvm.fmuladd"
    return build.call(intrinsic, total.type, left, right, total)
