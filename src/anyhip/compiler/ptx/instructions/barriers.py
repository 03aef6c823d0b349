"""The block's sixteen barriers, and `mbarrier` objects in shared memory."""

from __future__ import annotations

from anyhip.compiler.ir import types
from anyhip.compiler.ir.model import Instruction
from anyhip.compiler.ir.types import I32, I64, VOID
from anyhip.compiler.ptx.instructions.table import Table
from anyhip.compiler.ptx.kinds import PRED, U32, U64
from anyhip.compiler.ptx.portable import BARRIERS, LIBRARY
from anyhip.compiler.ptx.scopes import add_shared
from anyhip.compiler.ptx.step import Step
from anyhip.compiler.ptx.terms import Term

TABLE = Table()
_BARRIERS_TYPE = types.array(16 * 3 + 32 + 1, I32)  # A `barriers` of native/library.hip.

# An mbarrier holds its phase's parity in the top bit, the arrivals that this phase still needs
# from bit 32, and those that each phase needs from bit 0.
_PHASE, _PENDING, _COUNT_MASK = 63, 32, (1 << 20) - 1


@TABLE("bar barrier")
def _barrier(step: Step) -> None:
    body = step.body
    if step.has("warp"):
        step.choice("sync")
        body.ordering("__anyhip_warp_sync", VOID, step.read(0, U32))
        return
    step.has("cta")
    step.has("aligned")
    action = step.choice("sync arrive red")
    reduction = step.choice("popc and or") if action == "red" else ""
    first, last = bool(reduction), len(step.operands) - bool(reduction)
    vote = step.read(max(last, 2), PRED) if reduction else body.integer(0, 1)
    vote = (~vote if reduction == "and" else vote).to(32)
    number = step.read(int(first), U32)
    if last > first + 1 or action == "arrive":
        if BARRIERS not in body.module.globals:
            add_shared(body.module, BARRIERS, _BARRIERS_TYPE, 4)
        state = body.address_of(body.module.globals[BARRIERS])
        arguments = state, number, step.read(first + 1, U32), vote, body.integer(action != "arrive")
        votes = body.ordering(f"{LIBRARY}barrier", I32, *arguments)
    elif reduction:  # With no count it is for all threads, and then its number makes no difference.
        votes = body.ordering("__anyhip_barrier_count", I32, vote)
    else:
        votes = body.ordering("__anyhip_barrier")
    if reduction:
        step.kind("u32" if reduction == "popc" else "pred")
        step.write(0, {"popc": votes, "and": votes.eq(0), "or": votes.ne(0)}[reduction])


def _add(step: Step, pointer: Term, amount: Term) -> Term:
    access = Instruction("atomicrmw", I64, [pointer.value, amount.value], ["add"])
    access.suffix, access.alignment = ' syncscope("block") acq_rel', 8
    return step.body.term(step.body.build.add(access))


def _arrive(step: Step, pointer: Term, count: Term, *, drops: bool = False) -> Term:
    """Returns the state before."""
    count = count.to(64)
    before = _add(step, pointer, -(count << _PENDING) - (count if drops else 0))
    with step.body.when((before >> _PENDING & _COUNT_MASK).eq(count)):
        expected = (before & _COUNT_MASK) - (count if drops else 0)
        _add(step, pointer, expected << _PENDING | 1 << _PHASE)
    return before


def arrive_after_copies(step: Step) -> None:
    """Without `.noinc` the arrival is one more than was expected, so the two cancel."""
    step.choice("arrive")
    step.kind("b64")
    pointer = step.address(0, step.space("shared"))
    if step.has("noinc"):
        _arrive(step, pointer, step.body.integer(1))


@TABLE("mbarrier")
def _memory_barrier(step: Step) -> None:
    body, action = step.body, step.choice("init inval arrive arrive_drop test_wait pending_count")
    step.kind("b64")
    step.optional("acquire release relaxed")
    step.has("cta")
    if action == "pending_count":
        step.write(0, step.read(1, U64).field(_PENDING, 32) & _COUNT_MASK)
        return
    pointer = step.address(int(action not in ("init", "inval")), step.space("shared"))
    if action == "init":
        count = step.read(1, U32).to(64)
        body.build.store((count << _PENDING | count).value, pointer.value)
    elif action == "test_wait":
        state = body.build.load(I64, pointer.value)
        state.flags, state.suffix = ("atomic",), ' syncscope("block") acquire'
        parity = (
            step.read(2, U32).to(1) if step.has("parity") else step.read(2, U64).field(_PHASE, 1)
        )
        step.write(0, body.term(state).field(_PHASE, 1).ne(parity))
    elif action != "inval":
        step.has("noComplete")
        count = step.read(2, U32) if step.operands[2:] else body.integer(1)
        step.write(0, _arrive(step, pointer, count, drops=action == "arrive_drop"))
