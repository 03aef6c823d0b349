"""Comparisons, and choices that follow from them."""

from __future__ import annotations

from anyhip.compiler.ptx import formats
from anyhip.compiler.ptx.instructions.floats import numbers_in
from anyhip.compiler.ptx.instructions.table import Table
from anyhip.compiler.ptx.kinds import BITS, FLOATS, HALVES, INTEGERS, PRED, Kind
from anyhip.compiler.ptx.step import Step
from anyhip.compiler.ptx.syntax import PtxError
from anyhip.compiler.ptx.terms import Term, join

TABLE = Table()
_ANY = f"{BITS} {INTEGERS} {FLOATS}"
RELATIONS = "eq ne lt le gt ge"
_UNSIGNED = {"lo": "ult", "ls": "ule", "hi": "ugt", "hs": "uge"}
_OF_FLOATS = {name: "o" + name for name in RELATIONS.split()} | {"num": "ord", "nan": "uno"}
_OF_FLOATS |= {name + "u": "u" + name for name in RELATIONS.split()}
_ONE = {"f16": 0x3C00, "f32": 0x3F800000}


def relate(relation: str, left: Term, right: Term) -> Term:
    """Two integers, as their sign says."""
    sign = "" if relation in ("eq", "ne") else "s" if left.signed else "u"
    return left.compare(_UNSIGNED.get(relation, sign + relation), right)


def _compare(step: Step, kind: Kind) -> list[Term]:
    """One result for each part."""
    left, right = step.sources(kind, 2)
    if not kind.is_float:
        return [relate(step.choice(" ".join([RELATIONS, *_UNSIGNED])), left, right)]
    predicate, flushes = _OF_FLOATS[step.choice(" ".join(_OF_FLOATS))], step.has("ftz")
    pairs = zip(numbers_in(left, kind, flushes), numbers_in(right, kind, flushes), strict=True)
    return [a.compare(predicate, b) for a, b in pairs]


def _combined(step: Step, results: list[Term]) -> list[Term]:
    logic = step.optional("and or xor")
    return [result.binary(logic, step.read(3, PRED)) if logic else result for result in results]


@TABLE("setp")
def _set_predicate(step: Step) -> None:
    results = _compare(step, step.kind(f"{_ANY} {HALVES}"))
    both = _combined(step, results if results[1:] else [results[0], ~results[0]])
    for target, result in zip(step.pair(0), both, strict=True):
        step.write(target, result)


@TABLE("set")
def _set(step: Step) -> None:
    target = step.kind(f"u16 s16 u32 s32 f32 {HALVES}")
    results = _combined(step, _compare(step, step.kind(f"{_ANY} {HALVES}")))
    if target.is_float and target.parts != len(results):
        raise PtxError("one of its types is packed, and the other is not")
    true = step.body.integer(_ONE.get(target.part.name, -1), target.bits // len(results))
    step.write(0, join([result.choose(true, 0) for result in results]))


@TABLE("selp")
def _select(step: Step) -> None:
    chosen, other = step.sources(step.kind(_ANY), 2)
    step.write(0, step.read(3, PRED).choose(chosen, other))


@TABLE("slct")
def _select_by_sign(step: Step) -> None:
    chosen, other = step.sources(step.kind(_ANY), 2)
    kind = step.kind("s32 f32")
    test = step.read(3, kind)
    if kind.is_float and step.has("ftz"):
        test = formats.flush(test, kind)
    step.write(0, (test >= 0).choose(chosen, other))


@TABLE("testp")
def _classify(step: Step) -> None:
    kind = step.kind(FLOATS)
    size, infinity = abs(step.read(1, kind)).bits, formats.exponent_bits(kind)
    is_subnormal = size.ne(0) & (size & infinity).eq(0)
    results = {
        "finite": size < infinity,
        "infinite": size.eq(infinity),
        "number": size <= infinity,
        "notanumber": size > infinity,
        "normal": (size < infinity) & ~is_subnormal,
        "subnormal": is_subnormal,
    }
    step.write(0, results[step.choice(" ".join(results))])
