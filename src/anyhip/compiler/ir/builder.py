"""Makes instructions."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from anyhip.compiler.ir import types
from anyhip.compiler.ir.flow import jump
from anyhip.compiler.ir.model import (
    Block,
    Constant,
    Function,
    Instruction,
    Intrinsic,
    Module,
    Value,
    poison,
    zero,
)
from anyhip.compiler.ir.types import I1, I8, I32, I64, PTR, VOID, Type


def constant(type: Type, value: int | str) -> Constant:
    """A scalar, or a vector with the value in every lane."""
    if type.kind == "vector":
        return Constant(type, f"splat ({type.element} {value})")
    return Constant(type, value)


def _like(other: Value, value: Value | int) -> Value:
    return constant(other.type, value) if isinstance(value, int) else value


def reshaped(type: Type, element: Type) -> Type:
    """The element type, in a vector if `type` is one."""
    return types.vector(type.length, element) if type.kind == "vector" else element


class Builder:
    """Appends to `block`. Integers among the operands take the other operand's type."""

    def __init__(self, module: Module, block: Block | None = None) -> None:
        self.module, self.block = module, block or Block()

    def add(self, instruction: Instruction) -> Instruction:
        self.block.instructions.append(instruction)
        return instruction

    def binary(self, op: str, left: Value, right: Value | int, *flags: str) -> Instruction:
        return self.add(Instruction(op, left.type, [left, _like(left, right)], flags))

    def compare(self, predicate: str, left: Value, right: Value | int) -> Instruction:
        op = "fcmp" if left.type.element.kind == "float" else "icmp"
        operands = [left, _like(left, right)]
        return self.add(Instruction(op, reshaped(left.type, I1), operands, [predicate]))

    def select(self, condition: Value, chosen: Value, other: Value | int) -> Instruction:
        return self.add(
            Instruction("select", chosen.type, [condition, chosen, _like(chosen, other)])
        )

    def cast(self, op: str, value: Value, type: Type) -> Value:
        return value if value.type == type else self.add(Instruction(op, type, [value]))

    def resize(self, value: Value, type: Type, signed: bool = False) -> Value:
        """An integer in another width."""
        shrinks = type.element.bits < value.type.element.bits
        return self.cast("trunc" if shrinks else "sext" if signed else "zext", value, type)

    def freeze(self, value: Value) -> Instruction:
        return self.add(Instruction("freeze", value.type, [value]))

    def offset(self, address: Value, count: Value | int, unit: Type = I8) -> Instruction:
        index = Constant(I64, count) if isinstance(count, int) else count
        result = self.add(Instruction("getelementptr", address.type, [address, index]))
        result.source = unit
        return result

    def alloca(self, type: Type) -> Instruction:
        result = self.add(Instruction("alloca", PTR))
        result.source, result.alignment = type, min(type.alignment, 64)
        return result

    def load(self, type: Type, address: Value, alignment: int = 0) -> Instruction:
        result = self.add(Instruction("load", type, [address]))
        result.alignment = alignment or min(type.alignment, 64)
        return result

    def store(self, value: Value, address: Value, alignment: int = 0) -> Instruction:
        result = self.add(Instruction("store", VOID, [value, address]))
        result.alignment = alignment or min(value.type.alignment, 64)
        return result

    def call(self, name: str, returns: Type, *arguments: Value) -> Instruction:
        function: Function = Intrinsic(name)
        if not name.startswith("llvm."):
            function = self.module.declare(name, returns, [a.type for a in arguments])
        return self.add(Instruction("call", returns, [*arguments, function]))

    def extract(self, value: Value, index: Value | int) -> Instruction:
        """A lane of a vector, or a member of an aggregate."""
        if value.type.kind == "vector":
            lane = Constant(I32, index) if isinstance(index, int) else index
            return self.add(Instruction("extractelement", value.type.element, [value, lane]))
        assert isinstance(index, int)
        result = self.add(Instruction("extractvalue", value.type.member(index), [value]))
        result.suffix = f", {index}"
        return result

    def insert(self, into: Value, value: Value, index: Value | int) -> Instruction:
        if into.type.kind == "vector":
            lane = Constant(I32, index) if isinstance(index, int) else index
            return self.add(Instruction("insertelement", into.type, [into, value, lane]))
        result = self.add(Instruction("insertvalue", into.type, [into, value]))
        result.suffix = f", {index}"
        return result

    def shuffle(self, first: Value, lanes: Sequence[int], second: Value | None = None) -> Value:
        """Lanes of `first`, and of `second` after them."""
        if list(lanes) == list(range(first.type.length)):
            return first
        type = types.vector(len(lanes), first.type.element)
        operands = [first, second or poison(first.type), integers(I32, lanes)]
        return self.add(Instruction("shufflevector", type, operands))

    def concatenate(self, pieces: Sequence[Value]) -> Value:
        """Vectors of one type, whose number is a power of two, as one."""
        if len(pieces) == 1:
            return pieces[0]
        half = len(pieces) // 2
        low, high = self.concatenate(pieces[:half]), self.concatenate(pieces[half:])
        return self.shuffle(low, range(2 * low.type.length), high)

    def pieces(self, value: Value, length: int) -> list[Value]:
        starts = range(0, value.type.length, length)
        return [self.shuffle(value, range(start, start + length)) for start in starts]

    def splat(self, value: Value, length: int) -> Value:
        type = types.vector(length, value.type)
        if isinstance(value, Constant):
            return constant(type, value.text)
        operands = [self.insert(poison(type), value, 0), poison(type), zero(reshaped(type, I32))]
        return self.add(Instruction("shufflevector", type, operands))

    def jump(self, target: Block) -> None:
        self.add(jump(target))

    def branch(self, condition: Value, taken: Block, other: Block) -> Instruction:
        result = self.add(Instruction("br", VOID, [condition]))
        result.targets = [taken, other]
        return result

    def phi(self, type: Type, incoming: Sequence[tuple[Value, Block]]) -> Instruction:
        result = self.add(Instruction("phi", type, [value for value, _ in incoming]))
        result.targets = [block for _, block in incoming]
        return result

    def ret(self, *value: Value) -> None:
        self.add(Instruction("ret", VOID, value))


def integers(type: Type, values: Sequence[int]) -> Constant:
    """A constant vector."""
    text = ", ".join(f"{type} {value}" for value in values)
    return Constant(types.vector(len(values), type), f"<{text}>")


def rewrite(
    module: Module, function: Function, change: Callable[[Builder, Instruction], Value | None]
) -> None:
    """Offer each instruction to `change`, with a builder placed before it.

    If `change` returns a value, that takes the instruction's place. What it built keeps the
    instruction's source line.
    """
    replacements: dict[Value, Value] = {}
    for block in function.blocks:
        old, block.instructions = block.instructions, []
        build = Builder(module, block)
        for instruction in old:
            start = len(block.instructions)
            result = change(build, instruction)
            if line := instruction.attachments.get("!dbg"):
                for made in block.instructions[start:]:
                    made.attachments = made.attachments or {"!dbg": line}
            if result is None:
                build.add(instruction)
            else:
                replacements[instruction] = result
    for replaced, result in replacements.items():
        while result in replacements:
            result = replacements[result]
        replacements[replaced] = result
    if replacements:
        function.replace(replacements)
