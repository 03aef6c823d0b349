"""Keeps records as they lie in memory, where a kernel does the same to each of their fields.

For `y[i] = a * x[i]` on `float4`, the lanes' records together are one run of floats. Arithmetic on
that run needs none of the shuffles that part records into fields and join them again. `join` turns
such code into arithmetic on a thread's short vectors, and `widen` does that on the whole run.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from anyhip.compiler.ir import types
from anyhip.compiler.ir.builder import Builder, rewrite
from anyhip.compiler.ir.flow import reachable
from anyhip.compiler.ir.model import (
    BINARY,
    CASTS,
    DIVISIONS,
    Function,
    Instruction,
    Module,
    Value,
    integer_of,
    poison,
)
from anyhip.compiler.targets.cpu import transposes
from anyhip.compiler.targets.cpu.lane_shapes import PROMISES, Shape, rough_shapes
from anyhip.compiler.targets.cpu.operands import Operands, Packed
from anyhip.compiler.targets.cpu.short_vectors import places

_OPERATIONS = (BINARY - DIVISIONS - {"frem"}) | (CASTS - {"ptrtoint", "ptrtoaddr", "inttoptr"})
_OPERATIONS |= {"icmp", "fcmp", "fneg", "select", "freeze"}
_INTRINSICS = frozenset(
    """ceil copysign fabs floor fma fmuladd maximum maximumnum maxnum minimum minimumnum minnum rint
    smax smin sqrt trunc umax umin""".split()  # noqa: SIM905
)
_MAX_FIELDS, _MAX_DEPTH = 32, 40


def join(module: Module, kernel: Function, width: int) -> None:
    stores = (i for i in kernel.instructions() if i.op == "store" and not i.flags)
    fields = {i: found for i in stores if 1 < len(found := _fields(i.operands[0])) <= _MAX_FIELDS}
    if not fields:
        return
    shape = rough_shapes(reachable(kernel), width)

    def change(build: Builder, store: Instruction) -> None:
        if store in fields:
            joiner = _Joiner(Builder(module), shape)
            if (whole := joiner.join(fields[store], _MAX_DEPTH)) and joiner.has_record:
                build.block.instructions += joiner.build.block.instructions
                store.operands[0] = build.cast("bitcast", build.freeze(whole), store.accessed_type)

    rewrite(module, kernel, change)


def _bytes(value: Value) -> int:
    """0 for a type that is not made of whole bytes of numbers."""
    element = value.type.element
    is_number = element.kind in ("int", "float") and element.bits == 8 * element.size
    return element.size * max(value.type.length, 1) * (is_number and value.type.kind != "array")


def _fields(value: Value) -> list[Value]:
    """The numbers that a value was put together from, in order. Failing that, the value itself."""
    pieces, end = sorted(_pieces(value), key=lambda piece: piece[0]), 0
    for offset, piece in pieces:
        if offset != end or not piece.type.is_scalar or not _bytes(piece):
            return [value]
        end += _bytes(piece)
    return [piece for _, piece in pieces] if end == _bytes(value) else [value]


def _pieces(value: Value) -> list[tuple[int, Value]]:
    """With their offsets. Any bytes between them are zero, or were never set."""
    if not isinstance(value, Instruction) or not _bytes(value):
        return [(0, value)]
    op, operands = value.op, value.operands
    number = integer_of(operands[-1]) if operands else None
    if op in ("bitcast", "freeze"):
        return _pieces(operands[0]) if _bytes(operands[0]) else [(0, value)]
    if op == "insertelement" and number is not None:
        found = _pieces(operands[0]) if isinstance(operands[0], Instruction) else []
        offset = number * value.type.element.size
        for field in _fields(operands[1]):
            found.append((offset, field))
            offset += _bytes(field)
        return found
    if op == "or" and value.type.is_scalar:
        sides = [_placed(operand) for operand in operands]
        if all(sides):
            return [*sides[0], *sides[1]]
    return [(0, value)]


def _placed(value: Value) -> list[tuple[int, Value]]:
    """The pieces of one side of an `or`, if it is made of shorter numbers."""
    if not isinstance(value, Instruction):
        return []
    if value.op == "zext":
        fields = _fields(value.operands[0])
        return [(sum(map(_bytes, fields[:n])), field) for n, field in enumerate(fields)]
    if value.op == "shl" and (count := integer_of(value.operands[1]) or -1) > 0 and count % 8 == 0:
        return [(offset + count // 8, piece) for offset, piece in _placed(value.operands[0])]
    if value.op == "or":
        sides = [_placed(operand) for operand in value.operands]
        return [*sides[0], *sides[1]] if all(sides) else []
    return _placed(value.operands[0]) if value.op == "freeze" else []


def _origin(field: Value) -> tuple[Instruction, int] | None:
    """The load whose bytes a value is, and their offset in it."""
    offset, size, value = 0, _bytes(field), field
    while isinstance(value, Instruction) and size and offset + size <= _bytes(value):
        number = integer_of(value.operands[-1]) if value.operands else None
        if value.op == "load":
            return value, offset
        if value.op == "extractelement" and number is not None and number >= 0:
            offset += number * value.type.size
        elif not value.type.is_scalar and value.op != "bitcast":
            break
        elif value.op == "lshr" and number and number > 0 and number % 8 == 0:
            offset += number // 8
        elif value.op not in ("bitcast", "trunc"):
            break
        value = value.operands[0]
    return None


def _intrinsic(instruction: Instruction) -> str:
    words = instruction.callee.split(".")
    return f"llvm.{words[1]}" if words[0] == "llvm" and words[1] in _INTRINSICS else ""


def _sources(instruction: Instruction) -> list[Value]:
    return instruction.arguments if instruction.op == "call" else instruction.operands


class _Joiner:
    """Builds one short vector from the values of its elements, if they are computed alike."""

    def __init__(self, build: Builder, shape: Callable[[Value], Shape]) -> None:
        self.build, self.shape, self.has_record = build, shape, False
        self._known: dict[tuple[Value, ...], Value | None] = {}

    def join(self, fields: Sequence[Value], depth: int) -> Value | None:
        key = tuple(fields)
        if key not in self._known:
            is_plain = all(f.type == key[0].type and f.type.kind in ("int", "float") for f in key)
            self._known[key] = self._join(key, depth) if depth and is_plain else None
        return self._known[key]

    def _join(self, fields: tuple[Value, ...], depth: int) -> Value | None:
        build, first = self.build, fields[0]
        type = types.vector(len(fields), first.type)
        if all(self.shape(field).uniform for field in fields):
            whole: Value = poison(type)
            for index, field in enumerate(fields):
                whole = build.insert(whole, field, index)
            return whole
        if loaded := self._from_record(fields):
            self.has_record = True
            return loaded
        if len(set(fields)) == 1:
            return build.splat(first, len(fields))
        steps = [field for field in fields if isinstance(field, Instruction)]
        kinds = {(s.op, s.callee, s.flags[-1:] * s.op.endswith("cmp")) for s in steps}
        if len(steps) < len(fields) or len(kinds) > 1:
            return None
        name = _intrinsic(model := steps[0])
        if not name and model.op not in _OPERATIONS:
            return None
        columns = zip(*map(_sources, steps), strict=True)
        operands = [found for each in columns if (found := self.join(each, depth - 1))]
        if len(operands) < len(_sources(model)):
            return None
        made = build.call(name, type, *operands) if name else build.add(model.copy(operands, type))
        shared = (flag for flag in model.flags if all(flag in step.flags for step in steps))
        made.flags = tuple(flag for flag in shared if flag not in (*PROMISES, "zeroext", "signext"))
        return made

    def _from_record(self, fields: tuple[Value, ...]) -> Value | None:
        origins, size = [found for field in fields if (found := _origin(field))], _bytes(fields[0])
        if len(origins) < len(fields) or len({load for load, _ in origins}) > 1:
            return None
        load = origins[0][0]
        if _bytes(load) != size * len(fields) or any(offset % size for _, offset in origins):
            return None
        whole = self.build.cast("bitcast", load, types.vector(len(fields), fields[0].type))
        return self.build.shuffle(whole, [offset // size for _, offset in origins])


def is_operation(operands: Operands, instruction: Instruction) -> bool:
    """Whether it works on short vectors, element by element or within one, and so can on a run."""
    op, sources = instruction.op, _sources(instruction)
    if op == "bitcast":
        has_vector = "vector" in (instruction.type.kind, sources[0].type.kind)
        return has_vector and all(map(_bytes, (instruction, *sources)))
    if instruction.type.kind != "vector" or instruction.type.element.kind == "pointer":
        return False
    if op == "shufflevector":
        is_within = max(places(sources[2])) < sources[0].type.length
        return (is_within and sources[0] in operands.packed) or not any(places(sources[2]))
    if op == "freeze":
        return sources[0] in operands.packed
    is_whole = all(v.type.kind == "vector" and v.type.element.kind != "pointer" for v in sources)
    return is_whole and (op in _OPERATIONS or bool(_intrinsic(instruction)))


def widen(operands: Operands, instruction: Instruction) -> Value:
    group, type, sources = operands.group, instruction.type, _sources(instruction)
    if instruction.op == "shufflevector":
        count, within = sources[0].type.length, places(sources[2])
        if sources[0] in operands.packed:
            run = operands.run(sources[0])
        else:  # It repeats the first element.
            count, run = 1, group.extract(operands.wide(sources[0]), 0)
        order = [lane * count + place for lane in range(group.width) for place in within]
        return Packed(group.shuffle(run, transposes.padded(order, 0)))
    runs = [operands.run(v) if v.type.kind == "vector" else operands.wide(v) for v in sources]
    whole = types.vector(group.width << max(type.length - 1, 0).bit_length(), type.element)
    if name := _intrinsic(instruction):
        result = group.call(name, whole, *runs)
        result.flags = instruction.flags
    else:
        result = group.add(instruction.copy(runs, whole))
    return Packed(result) if type.kind == "vector" else result
