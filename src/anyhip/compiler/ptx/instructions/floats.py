"""Floating-point arithmetic in every format, packed or not."""

from __future__ import annotations

from collections.abc import Callable

from anyhip.compiler.ir.types import DOUBLE
from anyhip.compiler.ptx import formats
from anyhip.compiler.ptx.instructions.table import Table
from anyhip.compiler.ptx.kinds import FLOATS, HALVES, NARROW_FLOATS, Kind
from anyhip.compiler.ptx.portable import LIBRARY
from anyhip.compiler.ptx.step import Step
from anyhip.compiler.ptx.terms import Term, join

TABLE = Table()
_FUNCTIONS = {
    "sin": "fast_sinf",
    "cos": "fast_cosf",
    "lg2": "log2f",
    "ex2": "exp2f",
    "tanh": "tanhf",
}


def numbers_in(held: Term, kind: Kind, flushes: bool) -> list[Term]:
    """The one or two numbers in a register, as floats or doubles."""
    parts = held.split(16) if kind.parts > 1 else [held]
    parts = [formats.flush(part, kind.part) if flushes else part for part in parts]
    return [formats.widen(part, kind.part) for part in parts]


def _compute(step: Step, kind: Kind, count: int, formula: Callable[..., Term]) -> None:
    """Applies the formula to each number of `count` sources, and then the modifiers."""
    flushes, saturates, relu = step.has("ftz"), step.has("sat"), step.has("relu")
    sources = [numbers_in(held, kind, flushes) for held in step.sources(kind, count)]
    results = []
    for numbers in zip(*sources, strict=True):
        result = formula(*numbers)
        result = formats.saturate(result) if saturates else formats.relu(result) if relu else result
        result = formats.narrow(result, kind.part)
        results.append(formats.flush(result, kind.part) if flushes else result)
    step.write(0, join(results) if kind.parts > 1 else results[0])


def _directed(step: Step, operation: str, rounding: str, *numbers: Term) -> Term:
    name = f"{LIBRARY}{operation}_f{numbers[0].width}_{rounding}"
    return step.body.pure(name, numbers[0].type, *numbers)


def _rounding(step: Step, kind: Kind) -> str:
    return step.optional(formats.ROUNDINGS if kind.part.bits > 16 else "rn")


@TABLE("add sub mul")
def _arithmetic(step: Step) -> None:
    kind = step.kind(f"{FLOATS} {HALVES}")
    rounding = _rounding(step, kind)

    def formula(left: Term, right: Term) -> Term:
        if rounding in ("", "rn"):  # Only with no rounding named may a product and a sum fuse.
            return left.binary("f" + step.name, right, *["contract"] * (not rounding))
        if step.name == "sub":
            return _directed(step, "add", rounding, left, -right)
        return _directed(step, step.name, rounding, left, right)

    _compute(step, kind, 2, formula)


@TABLE("fma mad")
def _fused(step: Step) -> None:
    kind = step.kind(f"{FLOATS} {NARROW_FLOATS}")
    rounding = _rounding(step, kind) or "rn"

    def formula(left: Term, right: Term, addend: Term) -> Term:
        if kind.part.name == "bf16":  # Its products overflow a float.
            left, right, addend = (number.as_float(DOUBLE) for number in (left, right, addend))
        if kind.part.bits == 16:
            return formats.sum_for_rounding(left * right, addend)
        if rounding == "rn":
            return left.call("fma", right, addend)
        return _directed(step, "fma", rounding, left, right, addend)

    _compute(step, kind, 3, formula)


@TABLE("div rcp")
def _divide(step: Step) -> None:
    kind, rounding = step.kind(FLOATS), step.choice(f"{formats.ROUNDINGS} approx full")

    def quotient(dividend: Term, divisor: Term) -> Term:
        if rounding == "approx" and step.name == "div" and kind.bits == 32:
            return step.body.pure("__nv_fast_fdividef", kind.type, dividend, divisor)
        if rounding in ("rn", "approx", "full"):
            return dividend.binary("fdiv", divisor)
        return _directed(step, "div", rounding, dividend, divisor)

    if step.name == "div":
        _compute(step, kind, 2, quotient)
    else:
        _compute(step, kind, 1, lambda divisor: quotient(divisor.like(1), divisor))


@TABLE("sqrt rsqrt")
def _root(step: Step) -> None:
    kind = step.kind(FLOATS)
    rounding = step.choice("approx" if step.name == "rsqrt" else f"{formats.ROUNDINGS} approx")

    def formula(number: Term) -> Term:
        if rounding not in ("rn", "approx"):
            return _directed(step, "sqrt", rounding, number)
        root = number.call("sqrt")
        return root if step.name == "sqrt" else root.like(1).binary("fdiv", root)

    _compute(step, kind, 1, formula)


@TABLE(" ".join(_FUNCTIONS))
def _function(step: Step) -> None:
    kind = step.kind(f"f32 {HALVES}" if step.name in ("ex2", "tanh") else "f32")
    step.choice("approx")
    name = "__nv_" + _FUNCTIONS[step.name]
    _compute(step, kind, 1, lambda number: step.body.pure(name, number.type, number))


@TABLE("abs neg")
def _change_sign(step: Step) -> None:
    kind = step.kind(f"{FLOATS} {NARROW_FLOATS}")
    _compute(step, kind, 1, lambda number: abs(number) if step.name == "abs" else -number)


@TABLE("copysign")
def _copy_sign(step: Step) -> None:
    _compute(step, step.kind(FLOATS), 2, lambda sign, size: size.call("copysign", sign))


@TABLE("min max")
def _extreme(step: Step) -> None:
    kind = step.kind(f"{FLOATS} {NARROW_FLOATS}")
    intrinsic = step.name + ("imum" if step.has("NaN") else "imumnum")
    _compute(step, kind, 2, lambda left, right: left.call(intrinsic, right))
