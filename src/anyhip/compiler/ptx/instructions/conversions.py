"""`cvt`, between any two kinds of number."""

from __future__ import annotations

from anyhip.compiler.ir.types import DOUBLE
from anyhip.compiler.ptx import formats
from anyhip.compiler.ptx.instructions.table import Table
from anyhip.compiler.ptx.kinds import FLOATS, INTEGERS, NARROW_FLOATS, S32, U32, Kind
from anyhip.compiler.ptx.step import Step
from anyhip.compiler.ptx.terms import Term, join

TABLE = Table()
_INTEGERS = f"u8 s8 {INTEGERS}"
_TO_WHOLE = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}


@TABLE("cvt")
def _convert(step: Step) -> None:
    if step.has("pack"):
        _pack(step)
        return
    target = step.kind(f"{_INTEGERS} {FLOATS} {NARROW_FLOATS} tf32")
    source = step.kind("f32" if target.name == "tf32" else f"{_INTEGERS} {FLOATS} f16 bf16")
    held = [step.read(1 + part, source, loose=True) for part in reversed(range(target.parts))]
    if target.name == "tf32":
        result = _to_tf32(step, held[0])
    elif target.is_float:
        result = _to_floats(step, held, source, target)
    elif source.is_float:
        result = _to_integer(step, held[0], source, target)
    else:
        value = held[0].clamped(target.bits, target.signed) if step.has("sat") else held[0]
        result = value.to(target.bits)
    step.write(0, result.with_sign(target.signed), loose=True)


def _number(held: Term, kind: Kind, flushes: bool) -> Term:
    return formats.widen(formats.flush(held, kind) if flushes and kind.bits == 32 else held, kind)


def _to_integer(step: Step, held: Term, source: Kind, target: Kind) -> Term:
    number = _number(held, source, step.has("ftz"))
    whole = number.call(_TO_WHOLE[step.choice(" ".join(_TO_WHOLE))])
    step.has("sat")  # It always does.
    intrinsic = "llvm.fptosi.sat" if target.signed else "llvm.fptoui.sat"
    result = step.body.term(step.body.build.call(intrinsic, target.type, whole.value))
    if 64 in (source.bits, target.bits):
        return formats.is_nan(number).choose(1 << target.bits - 1, result)
    return result


def _to_floats(step: Step, sources: list[Term], source: Kind, target: Kind) -> Term:
    kind, flushes = target.part, step.has("ftz")
    rounding = step.optional(formats.ROUNDINGS) or "rn"
    to_whole = step.optional(" ".join(_TO_WHOLE)) if source == target else ""
    saturates, relu, finite = step.has("sat"), step.has("relu"), step.has("satfinite")
    results = []
    for held in sources:
        if source.is_float:
            number = _number(held, source, flushes)
        else:
            number = _from_integer(held, kind, rounding)
        number = number.call(_TO_WHOLE[to_whole]) if to_whole else number
        number = formats.saturate(number) if saturates else formats.relu(number) if relu else number
        result = formats.narrow(number, kind, rounding)
        if finite:
            is_infinite = (result.bits << 1).eq(formats.exponent_bits(kind) << 1)
            result = (result.bits - is_infinite.to(kind.bits)).viewed_as(kind.type)
        results.append(formats.flush(result, kind) if flushes and kind.bits == 32 else result)
    return join(results) if results[1:] else results[0]


def _from_integer(value: Term, kind: Kind, rounding: str) -> Term:
    """A float or a double that becomes the right number of that kind when it is narrowed."""
    if kind.bits == 16:
        return value.as_float(DOUBLE)
    nearest = value.as_float(kind.type)
    if rounding == "rn":
        return nearest
    is_past = nearest >= 2.0 ** (value.width - value.signed)
    back = is_past.choose(0, nearest).cast("fptosi" if value.signed else "fptoui", value.type)
    too_low, too_high = ~is_past & (value > back), is_past | (value < back)
    return formats.redirect(nearest, rounding, too_low=too_low, too_high=too_high)


def _to_tf32(step: Step, number: Term) -> Term:
    """To nearest, with ties away from zero."""
    step.choice("rna")
    rounded = number.bits + 0x1000 & ~0x1FFF
    rounded = formats.is_nan(number).choose(number.bits & ~0x1FFF, rounded)
    if step.has("satfinite"):
        return (rounded & 0xFF << 23).eq(0xFF << 23).choose(rounded - 0x2000, rounded)
    return rounded


def _pack(step: Step) -> None:
    step.choice("sat")
    kind = step.kind("u2 s2 u4 s4 u8 s8 u16 s16")
    step.kind("s32")
    high, low = (
        term.clamped(kind.bits, kind.signed).to(kind.bits) for term in step.sources(S32, 2)
    )
    fields = [low, high]
    if kind.bits < 16:
        step.kind("b32")
        fields.append(step.read(3, U32))
    step.write(0, join(fields).to(32))
