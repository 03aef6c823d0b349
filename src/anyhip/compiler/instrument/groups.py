"""Makes one call of the checker for a whole group of threads, in place of one for each lane."""

from __future__ import annotations

from collections.abc import Callable

from anyhip.compiler.ir import types
from anyhip.compiler.ir.model import Constant, Instruction, Value, integer_of, poison, zero
from anyhip.compiler.ir.types import I32, I64, PTR, VOID
from anyhip.compiler.targets.cpu import accesses
from anyhip.compiler.targets.cpu.group import Group
from anyhip.compiler.targets.cpu.lane_shapes import likely_stride
from anyhip.compiler.targets.cpu.operands import Operands

_SCATTERED = Constant(I64, -(1 << 63))
_NO_LANES = Constant(I64, 0)


def _touch(operands: Operands, call: Instruction) -> Value:
    """One note for a whole group, where its addresses are evenly spaced."""
    group, shape = operands.group, operands.divergence.shape
    context, site, salt, address, size = call.arguments
    stride = shape(address).exact_stride
    guess = likely_stride(address, shape) if stride is None else None

    def spaced(first: Value, step: int) -> Value:
        start = context, site, salt, first, operands.scalar(size)
        if not step:
            return group.call("anyhip_touch", VOID, *start)
        return group.call("anyhip_touch_lanes", VOID, *start, Constant(I64, step), _lanes(group))

    if not shape(size).uniform or (stride is None and guess is None):
        return operands.per_lane(call)
    if stride is not None:
        return spaced(operands.scalar(address), stride)
    assert guess is not None
    first, holds = accesses.test_stride(operands, address, guess)
    return group.either(
        holds,
        lambda: operands.aside(lambda: spaced(first, guess)),
        lambda: operands.aside(lambda: operands.per_lane(call)),
    )


def _lanes(group: Group, values: Value | None = None) -> Value:
    """The bits of the active lanes, or of those among them whose value is not 0."""
    mask = group.mask
    if values is not None:
        mask = group.active(group.compare("ne", group.freeze(values), 0), "false")
    return group.resize(group.bits(mask), I64)


def _if_any(operands: Operands, lanes: Value, build: Callable[[], Value]) -> Value:
    def discarding() -> Value:
        operands.aside(build)
        return poison(VOID)

    return operands.group.either(
        operands.group.compare("ne", lanes, 0), discarding, lambda: poison(VOID)
    )


def _buffer(group: Group, name: str) -> Value:
    return group.call(f"anyhip_lane_{name}", PTR, group.context)


def _access(
    operands: Operands, call: Instruction, lanes: Value, tainted: Value = _NO_LANES
) -> Value:
    group, shape = operands.group, operands.divergence.shape
    context, site, address, variable = call.arguments[:4]
    first: Value = Constant(PTR, "null")
    stride: Value = _SCATTERED
    if (known := shape(address).exact_stride) is not None:
        first, stride = operands.scalar(address), Constant(I64, known)
    else:
        group.store(operands.wide(address), _buffer(group, "addresses"), 8)
        if (guess := likely_stride(address, shape)) is not None:
            first, holds = accesses.test_stride(operands, address, guess)
            stride = group.select(holds, Constant(I64, guess), _SCATTERED)
    rest = lanes, first, stride, operands.scalar(variable), tainted
    return group.call("anyhip_lanes_access", I64, context, site, *rest)


def _load(operands: Operands, call: Instruction) -> Value:
    group = operands.group
    has_taints = group.compare("ne", _access(operands, call, _lanes(group)), 0)
    taints = group.load(group.wide(I32), _buffer(group, "taints"), 4)
    return group.select(has_taints, taints, zero(taints.type))


def _store(operands: Operands, call: Instruction) -> Value:
    group = operands.group
    value, size, taint = call.arguments[4:]
    if width := integer_of(size):
        values = group.resize(operands.wide(value), group.wide(types.integer(8 * width)))
        group.store(values, _buffer(group, "values"), 1)
    tainted: Value = _NO_LANES
    if integer_of(taint) != 0:
        group.store(operands.wide(taint), _buffer(group, "taints"), 4)
        tainted = _lanes(group, operands.wide(taint))
    refused = group.resize(
        _access(operands, call, _lanes(group), tainted), types.integer(group.width)
    )
    return group.cast("zext", group.cast("bitcast", refused, group.mask_type), group.wide(I32))


def _read_if(operands: Operands, call: Instruction) -> Value:
    lanes = _lanes(operands.group, operands.wide(call.arguments[4]))
    return _if_any(operands, lanes, lambda: _access(operands, call, lanes))


def _event(operands: Operands, call: Instruction) -> Value:
    group = operands.group
    context, site, event, *rest = call.arguments
    if not all(operands.divergence.shape(value).uniform for value in rest):
        return operands.per_lane(call)
    arguments = context, site, _lanes(group), event, *map(operands.scalar, rest)
    return group.broadcast(group.call("anyhip_lanes_event", I64, *arguments))


def _event_if(operands: Operands, call: Instruction) -> Value:
    lanes = _lanes(operands.group, operands.wide(call.arguments[3]))
    return _if_any(operands, lanes, lambda: operands.per_lane(call))


# By the name of the call that one thread makes.
WIDENERS: dict[str, Callable[[Operands, Instruction], Value]] = {
    "anyhip_touch": _touch,
    "anyhip_inspect_load": _load,
    "anyhip_inspect_store": _store,
    "anyhip_inspect_read_if": _read_if,
    "anyhip_inspect_event": _event,
    "anyhip_inspect_if": _event_if,
}
