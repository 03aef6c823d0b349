"""The tensor cores' instructions. `fragments.py` has the layouts."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from anyhip.compiler.ir import types
from anyhip.compiler.ir.types import FLOAT, I32, VOID
from anyhip.compiler.ptx import formats, fragments
from anyhip.compiler.ptx.fragments import Origin, Product
from anyhip.compiler.ptx.instructions.table import Table
from anyhip.compiler.ptx.kinds import KINDS, U32, Kind
from anyhip.compiler.ptx.step import Step, not_supported
from anyhip.compiler.ptx.syntax import PtxError
from anyhip.compiler.ptx.terms import Term, join
from anyhip.compiler.ptx.writer import Writer

TABLE = Table()
_FACTORS, _TOTALS = "f16 bf16 tf32 f64 s8 u8 s4 u4 b1", "f16 f32 f64 s32"
# By the bits of a factor's element.
_MMA_SHAPES = {
    64: "m8n8k4",
    32: "m16n8k4 m16n8k8",
    16: "m8n8k4 m16n8k8 m16n8k16",
    8: "m8n8k16 m16n8k16 m16n8k32",
    4: "m8n8k32 m16n8k32 m16n8k64",
    1: "m8n8k128 m16n8k128 m16n8k256",
}
_SPARSE_SHAPES = {32: "m16n8k8 m16n8k16", 16: "m16n8k16 m16n8k32"}
_SPARSE_SHAPES |= {8: "m16n8k32 m16n8k64", 4: "m16n8k64 m16n8k128"}
_WMMA_SHAPES = dict.fromkeys((16, 8), "m16n16k16 m32n8k16 m8n32k16")
_WMMA_SHAPES |= {64: "m8n8k4", 32: "m16n16k8", 4: "m8n8k32", 1: "m8n8k128"}


class _Shape(NamedTuple):
    """As `fragments.py` sees it."""

    p: int
    q: int
    k: int
    swapped: bool  # B is the left factor, and the total is transposed.


def _shape(step: Step, choices: str) -> _Shape:
    for word in step.modifiers:
        if (found := re.fullmatch(r"m(\d+)n(\d+)k(\d+)", word)) and word in choices.split():
            step.has(word)
            m, n, k = map(int, found.groups())
            return _Shape(max(m, n), min(m, n), k, n > m)
    raise not_supported(f"`{step.name}` in this shape and type", newer=False)


def _meet(step: Step) -> None:
    """All the warp's lanes take part."""
    step.choice("sync")
    step.has("aligned")
    step.body.effect("__anyhip_warp_sync", VOID, step.body.integer(-1))


def _run(kind: Kind) -> int:
    return max(32 // kind.bits, 1)


def _word(kind: Kind) -> Kind:
    """What a register of such elements is read as."""
    return kind if kind.name in ("f32", "f64") else U32


def _transpose(writer: Writer, word: Term) -> Term:
    return writer.effect(fragments.TRANSPOSE, I32, writer.lane(), word)


@TABLE("movmatrix")
def _move(step: Step) -> None:
    _meet(step)
    for modifier in "m8n8", "trans", "b16":
        step.choice(modifier)
    step.write(0, _transpose(step.body, step.read(1, U32)))


@TABLE("ldmatrix")
def _load_tiles(step: Step) -> None:
    """Each lane gives the address of one row."""
    _meet(step)
    step.choice("m8n8")
    step.kind("b16")
    body, count, transposes = step.body, int(step.choice("x1 x2 x4")[1]), step.has("trans")
    own_row, lane = body.to_shared(step.address(1, step.space("shared"))).to(32), body.lane()
    for tile, target in enumerate(step.items(0, count)):
        row = body.shuffle(own_row, (lane >> 2) + 8 * tile)
        word = body.term(body.build.load(I32, body.from_shared(row + (lane & 3) * 4).value))
        step.write(target, _transpose(body, word) if transposes else word)


def _read(step: Step, index: int, kind: Kind, count: int) -> list[Term]:
    return [step.read(item, _word(kind)) for item in step.items(index, count)]


def _multiply(
    step: Step, product: Product, left: list[Term], right: list[Term], into: Kind, start: Kind
) -> None:
    """Operand 3 is what the total starts from, and operand 0 gets the result."""
    body = step.body
    count = 8 if product.in_quad_pairs else product.p * product.q // fragments.LANES
    given = _read(step, 3, start, count // _run(start))
    if start.bits == 16:
        given = [formats.widen(half, start) for word in given for half in word.split(16)]
    if product.in_quad_pairs and into != start:
        given = _rearrange(step, given, into)
    first = given if into.is_float else [Term.constant(body.build, product.total_type, 0)] * count
    type = types.struct([term.type for term in first])
    result = body.effect(product.primitive, type, body.lane(), *left, *right, *first).value
    totals = [body.term(body.build.extract(result, index)) for index in range(count)]
    if not into.is_float:
        saturates = step.has("satfinite")
        sums = [total.cast("fptosi", I32) if total.is_float else total for total in totals]
        pairs = zip(sums, given, strict=True)
        totals = [a.call("sadd.sat", b) if saturates else a + b for a, b in pairs]
    elif into.bits == 16:
        halves = [formats.narrow(total, into) for total in totals]
        totals = [join(halves[index : index + 2]) for index in range(0, count, 2)]
    for target, total in zip(step.items(0, len(totals)), totals, strict=True):
        step.write(target, total)


def _rearrange(step: Step, halves: list[Term], into: Kind) -> list[Term]:
    """In pairs of quads, a total of floats is laid out otherwise than the halves it starts from."""
    if into.bits == 16:
        raise PtxError("its types do not go together")
    body, lane = step.body, step.body.lane()
    results = []
    for part in range(8):
        source, column = lane & ~2 | part & 2, part & 5
        low, high = (body.shuffle(halves[column + n].bits, source) for n in (0, 2))
        results.append((lane & 2).eq(0).choose(low, high).viewed_as(FLOAT))
    return results


def _product(step: Step, shape: _Shape, kinds: Sequence[Kind]) -> Product:
    """`kinds` are those of D, A, B and C."""
    into, factor, other, start = kinds
    fitting = {"f16": "f16 f32", "bf16": "f32", "tf32": "f32", "f64": "f64"}.get(factor.name, "s32")
    alike = factor == other or (
        not other.is_float and not factor.is_float and factor.bits == other.bits
    )
    if not alike or not {into.name, start.name} <= set(fitting.split()):
        raise PtxError("its types do not go together")
    if factor.bits == 1:
        step.choice("popc")
        return Product("b1", "b1", shape.p, shape.q, shape.k // 32, 1, step.choice("and xor"))
    step.has("rn")
    return Product(factor.name, other.name, shape.p, shape.q, shape.k, _run(factor))


def _registers(outer: int, inner: int, kind: Kind) -> int:
    return outer * inner // (fragments.LANES * _run(kind))


@TABLE("mma")
def _multiply_add(step: Step) -> None:
    _meet(step)
    is_sparse = bool(step.optional("sp sp::ordered_metadata"))
    kinds = into, a, b, start = [step.kind(k) for k in (_TOTALS, _FACTORS, _FACTORS, _TOTALS)]
    shape = _shape(step, (_SPARSE_SHAPES if is_sparse else _MMA_SHAPES).get(a.bits, ""))
    product, layouts = (
        _product(step, shape, kinds),
        (step.choice("row col"), step.choice("row col")),
    )
    counts = _registers(shape.p, shape.k, a) >> is_sparse, _registers(shape.q, shape.k, b)
    if a.name == "f16" and shape.k == 4:
        counts, product = (2, 2), product._replace(how=_ways_in_quad_pairs(layouts, into))
    elif layouts != ("row", "col") or 0 in counts:
        raise PtxError("it needs `.row.col`, in a shape that its types have")
    left, right = _read(step, 1, a, counts[0]), _read(step, 2, b, counts[1])
    if is_sparse:
        left = list(_spread(step, left, 16 if a.is_float else 8))
        product = product._replace(left_run=2 * product.left_run)
    _multiply(step, product, left, right, into, start)


def _ways_in_quad_pairs(layouts: tuple[str, str], into: Kind) -> str:
    along = layouts[0] == "row", layouts[1] == "col"
    factors = ["along" if is_along else "across" for is_along in along]
    return "_".join([*factors, "along" if into.bits == 16 else "paired"])


def _spread(step: Step, words: list[Term], unit: int) -> Iterator[Term]:
    """A sparse register as two dense ones. It holds two of every four units, and four bits of
    some lane's metadata say which."""
    body, metadata, selector = step.body, step.read(4, U32), step.literal(5)
    lane, per_lane = body.lane(), unit // 8  # How many registers one lane's metadata describes.
    for index, word in enumerate(words):
        holder = (selector * len(words) + index) // per_lane % 4
        bits = body.shuffle(metadata, lane & 28 | holder)
        bits = bits >> (lane & 3) * (8 // per_lane) + 16 * (index % per_lane)
        dense = [body.integer(0, 4 * unit)] * (2 // per_lane)
        for place, part in enumerate(word.split(unit)):
            shift = ((bits >> 2 * place & 3) * unit).to(4 * unit)
            dense[place // 2] |= part.to(4 * unit) << shift
        yield from join(dense).split(32)


class _Fragment(NamedTuple):
    """A `wmma` matrix in memory."""

    kind: Kind
    tiles: list[Origin]
    run: int
    start: Term
    stride: Term  # In bytes.
    inner_first: bool  # Neighbours in memory differ in their inner place.

    def pointer(self, tile: Origin, outer: Term, inner: Term) -> Term:
        """To a place within a tile. All tiles share the part that differs between lanes."""
        order = 1 if self.inner_first else -1
        (first_line, first_place), (line, place) = tile[::order], (outer, inner)[::order]
        bits = self.kind.bits
        start = self.start.offset(self.stride * first_line + first_place * bits // 8)
        return start.offset(line.to(64) * self.stride + (place * bits >> 3).to(64))

    def words(self, lane: Term) -> Iterator[Term]:
        """Where each register lies. Across the lines, it is that of the transposed tile."""
        group, place = lane >> 2, (lane & 3) * self.run
        for outer, inner in self.tiles:
            if self.kind.bits >= 32:
                yield from (self.pointer((outer, inner + n), group, place) for n in range(self.run))
            elif self.inner_first:
                yield self.pointer((outer, inner), group, place)
            else:
                yield self.pointer((outer, inner), place, group)


def _fragment(step: Step, matrix: str, address_index: int) -> _Fragment:
    is_factor = matrix in "ab"
    kind = step.kind(_FACTORS if is_factor else _TOTALS)
    shape = _shape(step, _WMMA_SHAPES[kind.bits] if is_factor else " ".join(_WMMA_SHAPES.values()))
    if not is_factor:
        sizes, run, outer_is_row = (shape.p, shape.q), 2, not shape.swapped
        tiles = fragments.total_tiles(*sizes)
    else:
        is_left, run, outer_is_row = (matrix == "a") != shape.swapped, _run(kind), matrix == "a"
        sizes = shape.p if is_left else shape.q, shape.k
        tiles = (fragments.left_tiles if is_left else fragments.right_tiles)(*sizes, run)
    inner_first = (step.choice("row col") == "row") == outer_is_row
    if kind.bits < 8 and not inner_first:
        raise PtxError("A must be `.row` and B `.col` for this type")
    start = step.address(address_index, step.space("global shared"))
    stride = step.read(2, U32) if step.operands[2:] else step.body.integer(sizes[inner_first])
    return _Fragment(kind, tiles, run, start, stride.to(64) * kind.bits >> 3, inner_first)


def _load_fragment(step: Step) -> None:
    body, matrix = step.body, step.choice("a b c")
    fragment, lane = _fragment(step, matrix, 1), step.body.lane()
    kind = fragment.kind

    def load(pointer: Term) -> Term:
        return body.term(body.build.load(_word(kind).type, pointer.value))

    if kind.bits == 8 and not fragment.inner_first:  # Whole words are quicker to gather than bytes.
        group, place = lane >> 2, (lane & 3) * 4
        rows = [
            [fragment.pointer((p, k + n), group & 4, place) for n in range(4)]
            for p, k in fragment.tiles
        ]
        words = [join([load(at).field((group & 3) * 8, 8) for at in row]) for row in rows]
    else:
        words = list(map(load, fragment.words(lane)))
    if kind.bits == 16 and not fragment.inner_first:
        words = [_transpose(body, word) for word in words]
    if kind.name == "f16" and matrix != "c":  # As large as on sm_70, where two lanes hold each.
        words *= 8 // len(words)
    for target, word in zip(step.items(0, len(words)), words, strict=True):
        step.write(target, word)


def _store_fragment(step: Step) -> None:
    fragment = _fragment(step, step.choice("d"), 0)
    pointers = list(fragment.words(step.body.lane()))
    for pointer, word in zip(pointers, _read(step, 1, fragment.kind, len(pointers)), strict=True):
        transposes = fragment.kind.bits == 16 and not fragment.inner_first
        step.body.build.store(
            (_transpose(step.body, word) if transposes else word).value, pointer.value
        )


def _multiply_fragments(step: Step) -> None:
    into = step.kind(_TOTALS)
    is_half = sum(word in KINDS for word in step.modifiers) == 1  # Then the factors are not named.
    a, b = (KINDS["f16"] if is_half else step.kind(_FACTORS) for _ in "ab")
    start, shape = step.kind(_TOTALS), _shape(step, _WMMA_SHAPES[a.bits])
    for _ in "ab":  # A fragment is the same, whichever way it was loaded.
        step.choice("row col")
    product = _product(step, shape, [into, a, b, start])

    def factor(index: int, kind: Kind, outer: int) -> list[Term]:
        count = _registers(outer, shape.k, kind)
        return _read(step, index, kind, 8 if kind.name == "f16" else count)[:count]

    first, second = [(1, a), (2, b)][:: -1 if shape.swapped else 1]
    _multiply(step, product, factor(*first, shape.p), factor(*second, shape.q), into, start)


@TABLE("wmma")
def _warp_matrix(step: Step) -> None:
    _meet(step)
    actions = {"load": _load_fragment, "store": _store_fragment, "mma": _multiply_fragments}
    actions[step.choice("load store mma")](step)
