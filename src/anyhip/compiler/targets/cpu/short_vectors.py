"""A thread's own short vectors: the program's, such as `half2`, and what small structs become.

A group holds such a value as one wide vector for each element, so taking an element out or putting
one in costs nothing.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import partial

from anyhip.compiler.ir import types
from anyhip.compiler.ir.builder import Builder, rewrite
from anyhip.compiler.ir.model import (
    BINARY,
    CASTS,
    Aggregate,
    Constant,
    Function,
    Global,
    Instruction,
    Module,
    Value,
    integer_of,
    poison,
    zero,
)
from anyhip.compiler.ir.types import Type

_ELEMENTWISE = (BINARY | CASTS | {"icmp", "fcmp", "fneg", "select"}) - {"bitcast"}
_ELEMENTWISE_CALLS = re.compile(r"llvm\.(fma|fmuladd|fabs|sqrt|m(in|ax)num|[su]m(in|ax))\.v")
_MAX_LENGTH = 16
MAX_MOVED_BYTES = 128
INTEGER_BYTES = (1, 2, 4, 8)


def record_type(total: int, unit: int) -> Type:
    word = types.integer(8 * unit)
    return word if total == unit else types.vector(total // unit, word)


def move(build: Builder, call: Instruction) -> Value | None:
    """A short copy, or a short fill with zeros, as a load and a store."""
    target, source, length, volatile = call.arguments
    size = integer_of(length) or 0
    if not 0 < size <= MAX_MOVED_BYTES or integer_of(volatile) or (size % 4 and size > 8):
        return None
    type = record_type(size, size if size in INTEGER_BYTES else 1 if size % 4 else 4)
    value: Value = Constant(type, 0) if type.is_scalar else zero(type)
    if source.type.kind == "pointer":
        value = build.load(type, source, 1)
    elif integer_of(source) != 0:
        return None
    return build.store(value, target, 1)


def hold_temporaries(module: Module, items: Iterable[Global]) -> None:
    """Let the optimiser keep a struct that is only copied, as in a swap, in a value."""
    for function in items:
        if isinstance(function, Function) and all(
            word in function.unparsed for word in ("alloca", "@llvm.memcpy")
        ):
            copied = {i for i in function.instructions() if i.op == "alloca"}
            for user in function.instructions():
                if not user.callee.startswith(("llvm.memcpy", "llvm.lifetime")):
                    copied.difference_update(user.operands)
            rewrite(module, function, partial(_move_temporary, copied))


def _move_temporary(copied: set[Instruction], build: Builder, call: Instruction) -> Value | None:
    is_copy = call.callee.startswith("llvm.memcpy") and not copied.isdisjoint(call.operands)
    return move(build, call) if is_copy else None


def split(module: Module, kernel: Function) -> None:
    """Turn arithmetic on vectors into that on their elements."""
    rewrite(module, kernel, _split)


def _split(build: Builder, instruction: Instruction) -> Value | None:
    op, type, operands = instruction.op, instruction.type, instruction.operands
    lengths = [
        value.type.length for value in (instruction, *operands) if value.type.kind == "vector"
    ]
    if not lengths or max(lengths) > _MAX_LENGTH:
        return None

    def elements(index: int, values: list[Value]) -> list[Value]:
        return [build.extract(v, index) if v.type.kind == "vector" else v for v in values]

    parts: list[Value]
    if op in _ELEMENTWISE:
        parts = [
            build.add(instruction.copy(elements(n, operands), type.element))
            for n in range(type.length)
        ]
    elif found := _ELEMENTWISE_CALLS.match(instruction.callee):
        arguments = instruction.arguments
        parts = [
            build.call(f"llvm.{found[1]}", type.element, *elements(n, arguments))
            for n in range(type.length)
        ]
    elif op == "shufflevector":
        picks = (divmod(place, operands[0].type.length) for place in places(operands[2]))
        parts = [build.extract(operands[source], index) for source, index in picks]
    elif op == "bitcast" and min(type.element.bits, operands[0].type.element.bits) >= 8:
        parts = _reinterpret(build, operands[0], type)
    else:
        return None
    if type.kind != "vector":
        return parts[0] if parts else None
    result: Value = poison(type)
    for index, part in enumerate(parts):
        result = build.insert(result, part, index)
    return result if parts else None


def places(mask: Value) -> list[int]:
    """The elements that a shuffle picks. Any will do for one that is poison."""
    if isinstance(mask, Aggregate):
        return [integer_of(each) or 0 for each in mask.operands]
    assert isinstance(mask, Constant)
    found = [int(n) if n.isdigit() else 0 for n in re.findall(r"i32 (\w+)", mask.text)] or [0]
    return found * (mask.type.length // len(found))


def _reinterpret(build: Builder, value: Value, type: Type) -> list[Value]:
    """The elements of a bitcast's result, or none if they straddle those of the value."""
    old, new = value.type.element.bits, type.element.bits
    if max(old, new) % min(old, new) or max(old, new) > 128 or value.type.element.kind == "pointer":
        return []
    words: list[Value] = [build.extract(value, n) for n in range(value.type.length)] or [value]
    words = [build.cast("bitcast", word, types.integer(old)) for word in words]
    unit, parts = types.integer(new), list[Value]()
    for start in range(0, old * len(words), new):
        part = build.resize(build.binary("lshr", words[start // old], start % old), unit)
        for more in range(old, new, old):
            following = build.resize(build.freeze(words[(start + more) // old]), unit)
            part = build.binary("or", build.freeze(part), build.binary("shl", following, more))
        parts.append(build.cast("bitcast", part, type.element))
    return parts
