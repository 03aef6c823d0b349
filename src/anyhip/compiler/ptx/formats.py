"""The floating-point formats: flushing, saturating, and rounding from one to another."""

from __future__ import annotations

from anyhip.compiler.ir.types import DOUBLE, FLOAT, HALF
from anyhip.compiler.ptx.kinds import Kind
from anyhip.compiler.ptx.terms import Term

ROUNDINGS = "rn rz rm rp"
_EXPONENT = {"f16": 0x7C00, "bf16": 0x7F80, "f32": 0xFF << 23, "f64": 0x7FF << 52}
NARROW_NAN = 0x7FFF


def exponent_bits(kind: Kind) -> int:
    """Which are also the bits of infinity."""
    return _EXPONENT[kind.name]


def is_nan(number: Term) -> Term:
    return number.ne(number)


def flush(held: Term, kind: Kind) -> Term:
    """A subnormal becomes a zero of its sign."""
    bits = held.bits
    is_tiny = (bits & exponent_bits(kind)).eq(0)
    return is_tiny.choose(bits & 1 << kind.bits - 1, bits).viewed_as(kind.type)


def saturate(number: Term) -> Term:
    """Held between 0 and 1. NaN gives 0."""
    return (number > 0).choose((number < 1).choose(number, 1), 0)


def relu(number: Term) -> Term:
    return (number <= 0).choose(0, number)


def widen(held: Term, kind: Kind) -> Term:
    """What a register holds, as a float or a double."""
    if kind.name == "f16":
        return held.viewed_as(HALF).as_float(FLOAT)
    return (held.to(32) << 16).viewed_as(FLOAT) if kind.name == "bf16" else held


def narrow(number: Term, kind: Kind, rounding: str = "rn") -> Term:
    """A float or a double, as a register of that kind holds it."""
    if kind.bits >= number.width:
        return number.as_float(kind.type)
    nearest = _nearest(number, kind)
    if rounding == "rn":
        return nearest
    back = widen(nearest, kind).as_float(number.type)
    return redirect(nearest, rounding, too_low=back < number, too_high=back > number)


def _nearest(number: Term, kind: Kind) -> Term:
    if kind.bits == 32:
        return number.as_float(FLOAT)
    if number.type == DOUBLE:
        single = number.as_float(FLOAT)
        back = single.as_float(DOUBLE)
        number = _make_odd(single, too_low=back < number, too_high=back > number)
    if kind.name == "f16":
        bits = number.as_float(HALF).bits
    else:
        bits = (number.bits + 0x7FFF + (number.bits >> 16 & 1)).field(16, 16)
    return is_nan(number).choose(NARROW_NAN, bits)


def redirect(nearest: Term, rounding: str, *, too_low: Term, too_high: Term) -> Term:
    """Turns a result that was rounded to nearest into one that is rounded in a direction."""
    bits = nearest.bits
    negative = bits.with_sign(True) < 0
    if rounding == "rz":
        moved = bits - negative.choose(too_low, too_high).to(bits.width)
    elif rounding == "rp":
        moved = too_low.choose(negative.choose(bits - 1, bits + 1), bits)
    else:
        moved = too_high.choose(negative.choose(bits + 1, bits - 1), bits)
    return moved.viewed_as(nearest.type)


def _make_odd(nearest: Term, *, too_low: Term, too_high: Term) -> Term:
    """An inexact result gets an odd last bit, so that a second rounding does no harm."""
    cut = redirect(nearest, "rz", too_low=too_low, too_high=too_high).bits
    return (cut | (too_low | too_high).to(cut.width)).viewed_as(nearest.type)


def sum_for_rounding(left: Term, right: Term) -> Term:
    """A sum that rounds to any much narrower format as the exact one would."""
    total = left + right
    share = total - left
    error = (left - (total - share)) + (right - share)
    return _make_odd(total, too_low=error > 0, too_high=error < 0)
