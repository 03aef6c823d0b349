"""Integer arithmetic, with carries and with DPX's packed forms."""

from __future__ import annotations

from anyhip.compiler.ptx.instructions.table import Table
from anyhip.compiler.ptx.kinds import INTEGERS, KINDS, SIGNED, U32, WORDS, Kind
from anyhip.compiler.ptx.step import Step
from anyhip.compiler.ptx.syntax import PtxError
from anyhip.compiler.ptx.terms import Term, join

TABLE = Table()
_PACKED = "u16x2 s16x2"


def _pairs(step: Step, kind: Kind) -> list[tuple[Term, Term]]:
    left, right = (term.split(kind.part.bits, kind.signed) for term in step.sources(kind, 2))
    return list(zip(left, right, strict=True))


def _sum(step: Step, left: Term, right: Term) -> Term:
    """To subtract is to add the complement and a carry, so the flag is set where nothing is
    borrowed."""
    subtracts, takes_carry = step.name.startswith("sub"), step.name.endswith("c")
    if step.has("sat"):
        return left.call("ssub.sat" if subtracts else "sadd.sat", right)
    if "cc" not in step.modifiers and not takes_carry:
        return left - right if subtracts else left + right
    left, right = left.bits, ~right.bits if subtracts else right.bits
    partial = left + right
    total = partial + (step.body.carry.get().to(left.width) if takes_carry else int(subtracts))
    if step.has("cc"):
        step.body.carry.set((partial < left) | (total < partial))
    return total


@TABLE("add sub addc subc")
def _add(step: Step) -> None:
    kind = step.kind(f"{INTEGERS} {_PACKED}")
    step.write(0, join([_sum(step, *pair) for pair in _pairs(step, kind)]))


@TABLE("mul mad madc")
def _multiply(step: Step) -> None:
    kind, half = step.kind(INTEGERS), step.optional("lo hi wide") or "lo"
    left, right = step.sources(kind, 2)
    width = kind.bits if half == "lo" else 2 * kind.bits
    product = left.to(width) * right.to(width)
    if half == "hi":
        product = product.field(kind.bits, kind.bits)
    if product.width > 64:
        raise PtxError("`.wide` takes 16 or 32 bits")
    if step.name != "mul":
        product = _sum(step, product, step.read(3, KINDS[f"u{product.width}"]))
    step.write(0, product)


@TABLE("mul24 mad24")
def _multiply_24(step: Step) -> None:
    kind = step.kind("u32 s32")
    left, right = ((term << 8 >> 8).to(64) for term in step.sources(kind, 2))
    product = (left * right).field(16 if step.choice("lo hi") == "hi" else 0, 32)
    step.write(0, product if step.name == "mul24" else _sum(step, product, step.read(3, kind)))


@TABLE("div rem")
def _divide(step: Step) -> None:
    """Both give all ones for a divisor of 0."""
    kind = step.kind(INTEGERS)
    left, right = step.sources(kind, 2)
    is_awkward = (right.bits + 1 <= 1) if kind.signed else right.eq(0)
    result = left.binary(("s" if kind.signed else "u") + step.name, is_awkward.choose(1, right))
    if kind.signed and step.name == "div":
        result = right.eq(-1).choose(-left, result)
    step.write(0, right.eq(0).choose(-1, result))


@TABLE("min max")
def _extreme(step: Step) -> None:
    kind, relu = step.kind(f"{INTEGERS} {_PACKED}"), step.has("relu")
    results = [a.min(b) if step.name == "min" else a.max(b) for a, b in _pairs(step, kind)]
    step.write(0, join([result.max(0) if relu else result for result in results]))


@TABLE("abs neg")
def _change_sign(step: Step) -> None:
    value = step.read(1, step.kind(SIGNED))
    step.write(0, abs(value) if step.name == "abs" else -value)


@TABLE("sad")
def _add_distance(step: Step) -> None:
    left, right, total = step.sources(step.kind(INTEGERS), 3)
    step.write(0, total + (left.max(right) - left.min(right)))


@TABLE("dp4a dp2a")
def _dot_product(step: Step) -> None:
    kinds = step.kind(WORDS), step.kind(WORDS)
    left = step.read(1, U32).split(8 if step.name == "dp4a" else 16, kinds[0].signed)
    right = step.read(2, U32).split(8, kinds[1].signed)
    if step.name == "dp2a":
        right = right[2:] if step.choice("lo hi") == "hi" else right[:2]
    products = (a.to(32) * b.to(32) for a, b in zip(left, right, strict=True))
    step.write(0, sum(products, step.read(3, U32)))
