"""Branches, calls, and the ways for a thread to pause or end."""

from __future__ import annotations

from collections.abc import Sequence

from anyhip.compiler.ir import types
from anyhip.compiler.ir.flow import jump
from anyhip.compiler.ir.model import Function, Instruction, Value
from anyhip.compiler.ir.types import I8, I32, PTR, VOID, Type
from anyhip.compiler.ptx.instructions.table import Table
from anyhip.compiler.ptx.kinds import U32
from anyhip.compiler.ptx.portable import EXIT
from anyhip.compiler.ptx.scopes import Symbol, Variable
from anyhip.compiler.ptx.step import Step, not_supported
from anyhip.compiler.ptx.syntax import Group, Name, Operand, PtxError
from anyhip.compiler.ptx.writer import Cell, Writer

TABLE = Table()


def _name(step: Step, index: int) -> str:
    operand = step.operand(index)
    if not isinstance(operand, Name):
        raise PtxError(f"operand {index + 1} must be a name")
    return operand.text


@TABLE("bra")
def _branch(step: Step) -> None:
    step.has("uni")
    step.body.end(jump(step.body.scopes.label(_name(step, 0))))


@TABLE("brx")
def _branch_by_index(step: Step) -> None:
    body = step.body
    step.choice("idx")
    step.has("uni")
    index, labels = step.read(0, U32), body.scopes.targets.get(_name(step, 1))
    if not labels:
        raise PtxError(f"`{_name(step, 1)}` is not a list of `.branchtargets`")
    cases = [body.integer(number).value for number in range(1, len(labels))]
    switch = Instruction("switch", VOID, [index.value, *cases])
    switch.targets = [body.scopes.label(label) for label in labels]
    body.end(switch)


@TABLE("ret exit")
def _leave(step: Step) -> None:
    body = step.body
    step.has("uni")
    if body.way_out and (step.name == "ret" or body.function.is_kernel):
        body.end(jump(body.way_out))
    elif body.function.is_kernel:
        body.end(Instruction("ret", VOID))
    elif step.name == "exit":
        body.effect(EXIT)
        body.end(Instruction("unreachable", VOID))
    else:
        raise not_supported("`ret` in the inline assembly of a device function", newer=False)


@TABLE("trap brkpt")
def _trap(step: Step) -> None:
    step.body.effect("__anyhip_trap")
    step.body.end(Instruction("unreachable", VOID))


@TABLE("nanosleep")
def _sleep(step: Step) -> None:
    step.body.effect("__anyhip_sleep", VOID, step.read(0, step.kind("u32")))


@TABLE("pmevent")
def _count_event(step: Step) -> None:
    """It is for a profiler's counters, and the CPU has none."""
    step.has("mask")
    step.literal(0)


def passed_as(size: int) -> Type:
    """The type in which a parameter of this many bytes is passed to a function."""
    if size in (1, 2, 4, 8):
        return types.integer(8 * size)
    unit = min(size & -size, 8) or 1
    return types.array(size // unit, types.integer(8 * unit) if unit > 1 else I8)


def _type_of(symbol: Symbol | None) -> Type:
    if isinstance(symbol, Cell):
        return passed_as(symbol.type.size)
    if not isinstance(symbol, Variable) or symbol.space != "param":
        raise PtxError("an argument must be a scalar register, a `.param` or a constant")
    return passed_as(symbol.size)


def fetch(writer: Writer, symbol: Symbol) -> Value:
    """A register or a `.param`, as it is passed."""
    type = _type_of(symbol)
    if isinstance(symbol, Variable):
        return writer.build.load(type, symbol.value, 1)
    assert isinstance(symbol, Cell)
    return symbol.get().viewed_as(type).value


def deliver(writer: Writer, symbol: Symbol, value: Value) -> None:
    if isinstance(symbol, Variable):
        writer.build.store(value, symbol.value, 1)
    else:
        assert isinstance(symbol, Cell)
        symbol.set(writer.term(value))


def result_type(parts: Sequence[Type]) -> Type:
    return types.struct(parts) if parts[1:] else parts[0] if parts else VOID


def _list(step: Step, index: int) -> Sequence[Operand] | None:
    operand = step.operands[index] if index < len(step.operands) else None
    if not isinstance(operand, Group) or operand.bracket != "(":
        return None
    step.operand(index)
    return operand.items


def _symbol(step: Step, operand: Operand) -> Symbol:
    symbol = step.body.scopes.find(operand.text) if isinstance(operand, Name) else None
    _type_of(symbol)
    assert symbol is not None
    return symbol


@TABLE("call")
def _call(step: Step) -> None:
    body, targets = step.body, _list(step, 0)
    if not body.way_out:
        raise not_supported("`call` in inline assembly", newer=False)
    step.has("uni")
    at = int(targets is not None)
    results = [_symbol(step, target) for target in targets or ()]
    callee = body.scopes.find(_name(step, at))
    function = callee.value if isinstance(callee, Variable) else None
    wanted = [a.type for a in function.arguments] if isinstance(function, Function) else []
    arguments = []
    for index, operand in enumerate(_list(step, at + 1) or ()):
        type = wanted[index] if index < len(wanted) and wanted[index].is_scalar else I32
        if isinstance(operand, Name):
            arguments.append(fetch(body, _symbol(step, operand)))
        else:
            arguments.append(step.read(operand, U32._replace(name="b", bits=type.bits)).value)
    returns = result_type([_type_of(result) for result in results])
    if not isinstance(function, Function):
        function = step.generic(at, "").viewed_as(PTR).value
        _name(step, len(step.operands) - 1)  # The prototype.
    elif (
        function.is_kernel
        or wanted != [a.type for a in arguments]
        or (results and returns != function.returns)
    ):
        raise PtxError(f"the call does not fit the declaration of `{_name(step, at)}`")
    else:
        returns = function.returns
    call = body.build.add(Instruction("call", returns, [*arguments, function]))
    for index, result in enumerate(results):
        deliver(body, result, body.build.extract(call, index) if results[1:] else call)
