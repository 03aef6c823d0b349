"""What the lanes of a warp do together."""

from __future__ import annotations

from anyhip.compiler.ir.types import I32
from anyhip.compiler.ptx.instructions.table import Table
from anyhip.compiler.ptx.kinds import PRED, U32
from anyhip.compiler.ptx.step import Step
from anyhip.compiler.ptx.terms import Term

TABLE = Table()


def _members(step: Step, index: int) -> Term:
    """The forms without `.sync`, from before sm_70, act among the lanes that are active."""
    return step.read(index, U32) if step.has("sync") else _active(step)


def _active(step: Step) -> Term:
    return step.body.effect("__anyhip_active_mask", I32)


@TABLE("activemask")
def _active_mask(step: Step) -> None:
    step.kind("b32")
    step.write(0, _active(step))


@TABLE("shfl")
def _shuffle(step: Step) -> None:
    value, amount, control = step.sources(step.kind("b32"), 3)
    mode, lane = step.choice("up down bfly idx"), step.body.lane().with_sign(True)
    amount, segment = amount & 31, control >> 8 & 31
    first = lane & segment
    limit = first | control & 31 & ~segment
    if mode == "idx":
        source = first | amount & ~segment
    else:
        source = lane.binary({"up": "sub", "down": "add", "bfly": "xor"}[mode], amount)
    in_reach = source >= limit if mode == "up" else source <= limit
    target, flag = step.pair(0)
    step.write(target, step.body.shuffle(value, in_reach.choose(source, lane), _members(step, 4)))
    step.write(flag, in_reach)


@TABLE("vote")
def _vote(step: Step) -> None:
    mode, body = step.choice("all any uni ballot"), step.body
    step.kind("b32" if mode == "ballot" else "pred")
    predicate, mask = step.read(1, PRED), _members(step, 2)
    votes = body.ballot(mask, ~predicate if mode == "all" else predicate)
    if mode == "uni":
        votes = votes.eq(0) | body.ballot(mask, ~predicate).eq(0)
    elif mode != "ballot":
        votes = votes.eq(0) if mode == "all" else votes.ne(0)
    step.write(0, votes)


@TABLE("match")
def _match(step: Step) -> None:
    body, value, mask = step.body, step.read(1, step.kind("b32 b64")), _members(step, 2)
    alike = body.effect("__anyhip_match", I32, mask, value.to(64))
    if step.choice("any all") == "any":
        step.write(0, alike)
        return
    all_alike = alike.eq(body.ballot(mask, body.integer(1)))
    target, flag = step.pair(0)
    step.write(target, all_alike.choose(alike, 0))
    step.write(flag, all_alike)


@TABLE("redux")
def _reduce(step: Step) -> None:
    body, operation = step.body, step.choice("add min max and or xor")
    kind = step.kind("u32 s32" if operation in ("add", "min", "max") else "b32")
    value, mask = step.read(1, kind), _members(step, 2)
    least, most = (-(2**31), 2**31 - 1) if kind.signed else (0, -1)
    total = body.cell(body.integer({"min": most, "max": least, "and": -1}.get(operation, 0)))
    left = body.cell(body.ballot(mask, body.integer(1)))
    with body.until_zero(left):
        lanes, so_far = left.get(), total.get().with_sign(kind.signed)
        other = body.shuffle(value, lanes.trailing_zeros(), mask)
        if operation in ("min", "max"):
            total.set(so_far.min(other) if operation == "min" else so_far.max(other))
        else:
            total.set(so_far.binary(operation, other))
        left.set(lanes & lanes - 1)
    step.write(0, total.get())
