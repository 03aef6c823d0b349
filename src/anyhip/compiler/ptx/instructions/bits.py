"""Moves, logic, shifts and bit fields."""

from __future__ import annotations

from anyhip.compiler.ptx.instructions.table import Table
from anyhip.compiler.ptx.kinds import BITS, FLOATS, INTEGERS, NARROW_FLOATS, PRED, S32, U32, WORDS
from anyhip.compiler.ptx.step import Step
from anyhip.compiler.ptx.terms import Term, join

TABLE = Table()
# For each mode of `prmt`, the selector that each of its four settings stands for.
_PERMUTATIONS = {
    "f4e": 0x6543_5432_4321_3210,
    "b4e": 0x0123_7012_6701_5670,
    "rc8": 0x3333_2222_1111_0000,
    "ecl": 0x3333_3222_3211_3210,
    "ecr": 0x3210_2210_1110_0000,
    "rc16": 0x3232_1010_3232_1010,
}


@TABLE("mov")
def _move(step: Step) -> None:
    kind = step.kind(f"pred b128 {BITS} {INTEGERS} {FLOATS} {NARROW_FLOATS}")
    if not (vector := step.optional("v2 v4")):
        step.write(0, step.read(1, kind))
        return
    values = [step.read(item, kind) for item in step.items(1, int(vector[1]))]
    for item, value in zip(step.items(0, len(values)), values, strict=True):
        step.write(item, value)


@TABLE("and or xor")
def _logic(step: Step) -> None:
    left, right = step.sources(step.kind(f"pred {BITS}"), 2)
    step.write(0, left.binary(step.name, right))


@TABLE("not cnot")
def _not(step: Step) -> None:
    value = step.read(1, step.kind(f"pred {BITS}"))
    step.write(0, ~value if step.name == "not" else value.eq(0).to(value.width))


@TABLE("lop3")
def _look_up(step: Step) -> None:
    def choose(table: int, inputs: list[Term]) -> Term:
        """The first input picks a half of the truth table."""
        if not inputs:
            return step.body.integer(-(table & 1))
        upper, lower = (choose(half, inputs[1:]) for half in (table >> 2 ** len(inputs[1:]), table))
        return inputs[0] & upper | ~inputs[0] & lower

    result = choose(step.literal(4), step.sources(step.kind("b32"), 3))
    target, flag = step.pair(0)
    if logic := step.optional("and or"):
        step.write(flag, result.ne(0).binary(logic, step.read(5, PRED)))
    step.write(target, result)


@TABLE("shl shr")
def _shift(step: Step) -> None:
    value = step.read(1, step.kind(f"{BITS} {INTEGERS}"))
    step.write(0, value.shifted(step.read(2, U32), left=step.name == "shl"))


@TABLE("shf")
def _funnel_shift(step: Step) -> None:
    low, high, count = step.sources(step.kind("b32"), 3)
    is_left = step.choice("l r") == "l"
    result = high.call("fshl" if is_left else "fshr", low, count)
    if step.choice("wrap clamp") == "clamp":
        result = (count < 32).choose(result, low if is_left else high)
    step.write(0, result)


@TABLE("popc clz")
def _count(step: Step) -> None:
    value = step.read(1, step.kind("b32 b64"))
    step.write(0, (value.call("ctpop") if step.name == "popc" else value.leading_zeros()).to(32))


@TABLE("brev")
def _reverse(step: Step) -> None:
    step.write(0, step.read(1, step.kind("b32 b64")).call("bitreverse"))


@TABLE("bfind")
def _find_highest(step: Step) -> None:
    value = step.read(1, step.kind(WORDS))
    if value.signed:
        value = (value < 0).choose(~value, value)
    zeros = value.leading_zeros().to(32)
    found = zeros if step.has("shiftamt") else value.width - 1 - zeros
    step.write(0, value.eq(0).choose(-1, found))


@TABLE("fns")
def _find_nth(step: Step) -> None:
    mask, base = step.sources(step.kind("b32"), 2)
    offset, base = step.read(3, S32), base & 31
    is_down = offset < 0
    ahead = is_down.choose(mask.call("bitreverse") >> (31 - base), mask >> base)
    ahead = offset.eq(0).choose(ahead & 1, ahead)
    wanted, distance = abs(offset).bits.max(1), step.body.integer(0)
    for stride in 16, 8, 4, 2, 1:  # A binary search for the most bits that hold too few ones.
        too_few = (ahead & ~(-1 << distance + stride)).call("ctpop") < wanted
        distance = too_few.choose(distance + stride, distance)
    found = is_down.choose(base - distance, base + distance)
    step.write(0, (ahead.call("ctpop") < wanted).choose(-1, found))


def _ones(like: Term, count: Term) -> Term:
    return ~like.bits.like(-1).shifted(count, left=True)


def _field_bounds(step: Step, first: int, width: int) -> tuple[Term, Term]:
    """A start and a length. The 32-bit instructions read only a byte of each."""
    start, length = step.read(first, U32), step.read(first + 1, U32)
    return (start & 255, length & 255) if width == 32 else (start, length)


@TABLE("bfe")
def _extract_field(step: Step) -> None:
    value = step.read(1, step.kind(WORDS))
    start, length = _field_bounds(step, 2, value.width)
    ones = _ones(value, length)
    field = value.shifted(start, left=False) & ones
    sign = ones ^ ones >> 1
    step.write(0, (field ^ sign) - sign if value.signed else field)


@TABLE("bfi")
def _insert_field(step: Step) -> None:
    field, into = step.sources(step.kind("b32 b64"), 2)
    start, length = _field_bounds(step, 3, into.width)
    mask = _ones(into, length).shifted(start, left=True)
    step.write(0, into & ~mask | field.shifted(start, left=True) & mask)


@TABLE("bmsk")
def _mask(step: Step) -> None:
    start, length = step.sources(step.kind("b32"), 2)
    if step.choice("clamp wrap") == "wrap":
        start, length = start & 31, length & 31
    step.write(0, _ones(length, length).shifted(start, left=True))


@TABLE("szext")
def _extend(step: Step) -> None:
    value, length = step.read(1, step.kind("u32 s32")), step.read(2, U32)
    ones = _ones(value, length & 31 if step.choice("clamp wrap") == "wrap" else length)
    sign = ones ^ ones >> 1
    step.write(0, (value & ones ^ sign) - sign if value.signed else value & ones)


@TABLE("prmt")
def _permute(step: Step) -> None:
    low, high, selector = step.sources(step.kind("b32"), 3)
    if mode := step.optional(" ".join(_PERMUTATIONS)):
        selectors = step.body.integer(_PERMUTATIONS[mode], 64)
        selector = selectors.field((selector & 3).to(64) * 16, 32)

    def pick(choice: Term) -> Term:
        byte = (choice & 4).eq(0).choose(low, high).field((choice & 3) * 8, 8, signed=True)
        return (choice & 8).eq(0).choose(byte, byte >> 7)

    step.write(0, join([pick(selector >> start) for start in range(0, 16, 4)]))
