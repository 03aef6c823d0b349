"""Shuffles, votes and matches in a group that is a warp."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

from anyhip.compiler.frontend.linkage import WARP_PRIMITIVES
from anyhip.compiler.ir.model import Instruction, Value, integer_of, poison
from anyhip.compiler.ir.types import I32, VOID
from anyhip.compiler.targets.cpu.context import LANE
from anyhip.compiler.targets.cpu.group import Group
from anyhip.compiler.targets.cpu.operands import Operands

NAMES = frozenset(name.removeprefix("__") for name in WARP_PRIMITIVES)
# The permute of 32-bit lanes, by the bytes in a register.
_PERMUTE = {32: "llvm.x86.avx2.permd", 64: "llvm.x86.avx512.permvar.si.512"}
# On unsigned numbers, by the name of an instruction or of a comparison.
_ARITHMETIC: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "eq": operator.eq,
    "ult": operator.lt,
    "ugt": operator.gt,
    "select": lambda condition, chosen, other: chosen if condition else other,
}
_MAX_DEPTH = 6


def widen(operands: Operands, call: Instruction) -> Value:
    """The result is scalar if its shape is uniform."""
    group, name = operands.group, call.callee.removeprefix("anyhip_")
    if name in ("active_mask", "warp_sync"):
        return group.bits(group.mask) if name == "active_mask" else poison(VOID)
    mask, value = call.arguments[1:3]
    uniform = operands.divergence.shape(call).uniform
    if name == "shuffle":
        if operands.divergence.shape(value).uniform:
            return operands.scalar(value)
        if not uniform and (fixed := _by_lane(call.arguments[3], group.width)):
            return group.shuffle(operands.wide(value), [n % group.width for n in fixed])
        source = group.freeze(operands.narrowest(call.arguments[3]))
        pick = group.extract if uniform else partial(_permute, group)
        return pick(
            group.freeze(operands.wide(value)), group.binary("and", source, group.width - 1)
        )
    values = operands.wide(value)

    def lanes_where(predicate: str, other: Value | int) -> Value:
        return group.bits(group.active(group.compare(predicate, values, other), "false"))

    if name == "ballot" or uniform:
        found = lanes_where("ne", 0) if name == "ballot" else group.bits(group.mask)
        found = found if uniform else group.broadcast(found)
    else:
        own = [(values, value.type)]
        found = group.each_lane(
            call.type, own, lambda _, v: lanes_where("eq", group.broadcast(v[0]))
        )
    return group.binary("and", found, operands.get(mask, not uniform))


def _by_lane(value: Value, width: int, depth: int = _MAX_DEPTH) -> list[int] | None:
    """A value in each lane, if it follows from the lane's number alone. Most sources do."""
    if (number := integer_of(value)) is not None:
        return [number % (1 << value.type.bits)] * width
    if not isinstance(value, Instruction) or not depth:
        return None
    if value.callee == LANE:
        return list(range(width))
    compute = _ARITHMETIC.get(value.flags[-1] if value.op == "icmp" else value.op)
    operands = [_by_lane(v, width, depth - 1) or [] for v in value.operands] if compute else []
    if not compute or not all(operands):
        return None
    return [compute(*lane) % (1 << value.type.bits) for lane in zip(*operands, strict=True)]


def _permute(group: Group, values: Value, sources: Value) -> Value:
    """Sources that LLVM finds to be constant turn these into fixed shuffles too."""
    if (intrinsic := _PERMUTE.get(group.machine.vector_bytes)) is None:
        return group.each_lane(I32, [(sources, I32)], lambda _, s: group.extract(values, s[0]))
    length = group.machine.vector_bytes // 4
    results = []
    for wanted in group.pieces(sources, length):
        result: Value = poison(wanted.type)
        for number, piece in enumerate(group.pieces(values, length)):
            reached = group.compare("uge", wanted, number * length)
            result = group.select(reached, group.call(intrinsic, piece.type, piece, wanted), result)
        results.append(result)
    return group.concatenate(results)
