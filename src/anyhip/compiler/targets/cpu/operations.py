"""Arithmetic and calls of a group."""

from __future__ import annotations

from anyhip.compiler.ir.model import DIVISIONS, FALSE, Constant, Instruction, Value, integer_of
from anyhip.compiler.ir.types import DOUBLE, I1, I32, I64, Type, integer
from anyhip.compiler.targets.cpu import maths, samplers, tiles
from anyhip.compiler.targets.cpu.indices import by_reciprocal
from anyhip.compiler.targets.cpu.operands import Operands

_LANEWISE = frozenset(
    """abs bitreverse bswap canonicalize ceil copysign ctlz ctpop cttz fabs floor fma fmuladd
    fptosi fptoui fshl fshr is maximum maximumnum maxnum minimum minimumnum minnum nearbyint rint
    round roundeven sadd scmp smax smin smul sqrt ssub trunc uadd ucmp umax umin umul usub
    """.split()  # noqa: SIM905
)
_SCALAR_SECOND = {"abs", "ctlz", "cttz", "is"}


def widen(operands: Operands, instruction: Instruction) -> Value:
    group, op, sources = operands.group, instruction.op, instruction.operands
    if op == "call":
        return _call(operands, instruction)
    type = group.wide(instruction.type)
    if op in ("extractvalue", "insertvalue", "freeze"):
        return group.add(instruction.copy(map(operands.wide, sources), type))
    if op == "select" and sources[0].type.is_scalar:
        condition, arms = operands.narrowest(sources[0]), [operands.wide(s) for s in sources[1:]]
        return (group.select if condition.type.is_scalar else group.blend)(condition, *arms)
    if op in ("extractelement", "insertelement") and (index := integer_of(sources[-1])) is not None:
        wide = [operands.wide(source) for source in sources[:-1]]
        return group.insert(wide[0], wide[1], index) if wide[1:] else group.extract(wide[0], index)
    if not all(value.type.is_scalar for value in (instruction, *sources)):
        return operands.per_lane(instruction)
    if op == "getelementptr":
        return group.add(instruction.copy(map(operands.narrowest, sources), type))
    if op in DIVISIONS and not isinstance(sources[1], Constant):
        return _divide(operands, instruction)
    if (
        op == "icmp"
        and sources[0].type in (I32, I64)
        and (mask := _up_to_limit(operands, instruction))
    ):
        return mask
    if op == "frem":
        return operands.per_lane(instruction)
    wide = [operands.wide(source) for source in sources]
    if op in DIVISIONS:
        wide[0] = group.freeze(wide[0])
    return group.add(instruction.copy(wide, type))


def _up_to_limit(operands: Operands, test: Instruction) -> Value | None:
    """`index < limit` holds in the first so many lanes. Counting those is quicker than comparing
    and packing several vectors."""
    group, sign, relation = operands.group, test.flags[-1][0], test.flags[-1][1:]
    index, limit = test.operands[:: 1 if relation == "lt" else -1]
    strides = [operands.divergence.shape(value).exact_stride for value in (index, limit)]
    gains = index.type == I64 or (group.machine.has_masks and group.width > 16)
    if relation not in ("lt", "gt") or strides != [1, 0] or group.is_large or not gains:
        return None
    first, end = (group.freeze(operands.scalar(value)) for value in (index, limit))

    def counted() -> Value:
        room = group.binary("sub", end, first)
        count = group.call("llvm.umin", I64, group.resize(room, I64), Constant(I64, group.width))
        ones = group.binary(
            "lshr", Constant(I64, -1), group.binary("sub", Constant(I64, 64), count)
        )
        bits = group.select(group.compare(f"{sign}lt", first, end), ones, 0)
        return group.resize(bits, integer(group.width))

    def compared() -> Value:
        return group.bits(
            group.freeze(group.compare(f"{sign}lt", *map(operands.wide, (index, limit))))
        )

    wraps = group.compare(f"{sign}lt", group.binary("add", first, group.width - 1), first)
    wraps = group.call("llvm.expect", I1, wraps, FALSE)
    bits = group.either(wraps, lambda: operands.aside(compared), counted)
    return group.cast("bitcast", bits, group.mask_type)


def _divide(operands: Operands, instruction: Instruction) -> Value:
    """Neighbours' indices mostly have one quotient, which one scalar division finds."""
    group, op = operands.group, instruction.op
    top, bottom = map(operands.divergence.shape, instruction.operands)
    if (
        not (bottom.uniform and top.exact and top.stride == 1)
        or instruction.type.bits < 32
        or group.is_large
    ):
        return _divide_lanes(operands, instruction)
    first, divisor = (group.freeze(operands.scalar(value)) for value in instruction.operands)
    # Lane 0 may be off and hold anything. Unsigned division never faults, as the divisor is not 0.
    quotient, rest = group.binary("udiv", first, divisor), group.binary("urem", first, divisor)
    last = group.binary("add", first, group.width - 1)
    is_positive = group.compare(
        "sge", group.binary("or", group.binary("or", first, last), divisor), 0
    )
    fits = group.compare("uge", group.binary("sub", divisor, rest), group.width)

    def shared() -> Value:
        if op.endswith("div"):
            return group.broadcast(quotient)
        return group.binary("add", group.broadcast(rest), group.lane_numbers(instruction.type))

    holds = group.binary("and", is_positive, fits)
    return group.either(
        holds, shared, lambda: operands.aside(lambda: _divide_lanes(operands, instruction))
    )


def _divide_lanes(operands: Operands, instruction: Instruction) -> Value:
    """x86 has no vector division of integers, but doubles divide 32-bit ones exactly."""
    group, op = operands.group, instruction.op
    dividend, divisor = map(operands.wide, instruction.operands)

    def in_doubles(sign: str, type: Type) -> Value:
        numbers = [group.resize(value, type) for value in (dividend, divisor)]
        if operands.divergence.shape(instruction.operands[1]).uniform:
            one = group.resize(operands.scalar(instruction.operands[1]), type.element)
            quotient = by_reciprocal(group, sign, numbers[0], one)
        else:
            doubles = [group.cast(f"{sign}itofp", number, group.wide(DOUBLE)) for number in numbers]
            quotient = group.cast(
                f"fpto{sign}i", group.binary("fdiv", doubles[0], doubles[1]), type
            )
        quotient = group.resize(quotient, dividend.type)
        if op.endswith("div"):
            return quotient
        return group.binary("sub", dividend, group.binary("mul", quotient, divisor))

    if instruction.type.bits <= 32:
        return in_doubles(op[0], dividend.type)
    # Most wider ones are indices, and small.
    large = group.compare("ugt", group.binary("or", dividend, divisor), (1 << 31) - 1)
    return group.either(
        group.compare("eq", group.bits(group.active(large, "false")), 0),
        lambda: in_doubles("s", group.wide(I32)),
        lambda: operands.aside(lambda: operands.per_lane(instruction)),
    )


def _call(operands: Operands, call: Instruction) -> Value:
    group, words = operands.group, call.callee.split(".")
    name = words[1] if words[0] == "llvm" else call.callee
    if samplers.is_call(call):
        return samplers.widen(operands, call)
    if tiles.is_operation(call):
        return tiles.widen(operands, call)
    if words[0] == "llvm" and name in _LANEWISE and all(a.type.is_scalar for a in call.arguments):
        arguments = [operands.wide(argument) for argument in call.arguments]
        if name in _SCALAR_SECOND:
            arguments[1] = call.arguments[1]
        # Without the types at its end.
        plain = ".".join(word for word in words if not word[-1].isdigit())
        result = group.call(plain, group.wide(call.type), *arguments)
        result.flags = tuple(flag for flag in call.flags if flag not in ("zeroext", "signext"))
        return result
    if name := maths.function_of(call):
        arguments = [group.active(operands.wide(value), "0.5") for value in call.arguments]
        if vectors := maths.in_vectors(group, group.machine, name, arguments):
            return vectors
    return operands.per_lane(call)
