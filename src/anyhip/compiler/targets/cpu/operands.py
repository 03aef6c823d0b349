"""Keeps track of what each value of the thread's code has become in the group's."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from anyhip.compiler.ir.model import Block, Instruction, Value, poison
from anyhip.compiler.ir.types import I64, VOID, Type
from anyhip.compiler.targets.cpu import transposes
from anyhip.compiler.targets.cpu.divergence import Divergence, is_computed, uses
from anyhip.compiler.targets.cpu.group import Group

_CHEAP = {"add", "sub", "mul", "shl", "lshr", "and", "or", "sext", "zext", "trunc", "getelementptr"}
_MAX_DEPTH = 10


class Packed(Value):
    """The lanes' short vectors, one after another in one run, as records lie in memory. Its length
    is padded to a power of two."""

    def __init__(self, run: Value) -> None:
        self.type, self.run = run.type, run


class Operands:
    """A value has a base (its scalar form) if it has a stride, and a wide form unless that follows
    from the base. Between blocks both travel in slots, which LLVM turns back into registers: the
    group's control flow is not the thread's, so its dominance says nothing here."""

    def __init__(self, group: Group, divergence: Divergence) -> None:
        self.group, self.divergence = group, divergence
        # Where the group spans rows of its block: the shapes of values within one row.
        self.runs: list[Divergence] = []
        # The runs of short vectors that came `Packed`. They get a wide form when that is asked for.
        self.packed: dict[Value, Value] = {}
        self.rooms: dict[Instruction, Value] = {}  # Of the accesses that may wrap.
        self.prefetched: set[Hashable] = set()  # Addresses, as `records.split` gives them.
        self.slots: dict[tuple[Value | Block, bool], Instruction] = {}
        self._everywhere: dict[tuple[Value, bool], Value] = {}  # From the prologue.
        self._here: dict[tuple[Value, bool], Value] = {}
        home: dict[Value, Block] = {
            i: block for block in divergence.order for i in block.instructions
        }
        self._home, self._prologue = home, divergence.order[0]
        self.block = self._prologue  # The block of the thread's code that is being widened.
        self._used = {
            operand for b in divergence.order for i in b.instructions for operand in i.operands
        }
        self._leaves_block = {
            value
            for block in divergence.order[1:]
            for place, user, index in uses(block)
            if home.get(value := user.operands[index], divergence.order[0])
            not in (place, divergence.order[0])
        }

    def end_prologue(self) -> None:
        self._everywhere = dict(self._here)

    def forget(self) -> None:
        """Start afresh, as the values that were built so far do not dominate what follows."""
        self._here, self.packed = {}, {}

    def aside(self, build: Callable[[], Value]) -> Value:
        """Build code that may not run, so that what it loads or computes is not reused."""
        known = dict(self._here)
        result = build()
        self._here = known
        return result

    def is_used(self, value: Value) -> bool:
        return value in self._used

    def forms(self, value: Value) -> list[bool]:
        """The forms that a value is kept in: False for its base, and True for its wide form."""
        shape = self.divergence.shape(value)
        return [False] * (shape.stride is not None) + [True] * (
            shape.stride is None or not shape.exact
        )

    def slot(self, owner: Value | Block, wide: bool, type: Type) -> Instruction:
        if (owner, wide) not in self.slots:
            self.slots[owner, wide] = self.group.allocas.alloca(
                self.group.wide(type) if wide else type
            )
        return self.slots[owner, wide]

    def read_slot(self, owner: Value | Block, wide: bool, type: Type) -> Value:
        slot = self.slot(owner, wide, type)
        return self.group.load(slot.source, slot)

    def define(self, value: Value, wide: bool, result: Value) -> None:
        if isinstance(result, Packed):
            self.packed[value] = result.run
        else:
            self._here[value, wide] = result
        if value in self._leaves_block:
            self.group.store(self.get(value, wide), self.slot(value, wide, value.type))

    def discard(self, owner: Value, value: Value) -> None:
        """Mark the slots of `owner`, which hold `value`, as dead, so that no frame saves them."""
        for wide in self.forms(value):
            slot = self.slot(owner, wide, value.type)
            self.group.store(poison(slot.source), slot)

    def discard_results(self, block: Block) -> None:
        for instruction in block.instructions:
            if instruction in self._leaves_block and instruction not in self.divergence.kept:
                self.discard(instruction, instruction)

    def get(self, value: Value, wide: bool) -> Value:
        if not wide and not is_computed(value):
            return value
        key = value, wide
        if key not in self._here:
            if key in self._everywhere:
                return self._everywhere[key]
            if value in self.packed:
                fields = transposes.to_fields(self.group, self.packed[value], value.type.length)
                self._here[key] = self.group.assemble(self.group.wide(value.type), fields)
                return self._here[key]
            stored = is_computed(value) and wide in self.forms(value)
            self._here[key] = (
                self.read_slot(value, wide, value.type) if stored else self._spread(value)
            )
        return self._here[key]

    def scalar(self, value: Value) -> Value:
        return self.get(value, False)

    def wide(self, value: Value) -> Value:
        return self.get(value, True)

    def run(self, value: Value) -> Value:
        """All lanes' copies of a short vector, one after another."""
        group, elements = self.group, range(value.type.length)
        if value in self.packed:
            return self.packed[value]
        if self.divergence.shape(value).uniform:
            return group.shuffle(
                self.scalar(value), transposes.padded([*elements] * group.width, 0)
            )
        return transposes.to_records(group, [group.extract(self.wide(value), n) for n in elements])

    def narrowest(self, value: Value) -> Value:
        return self.get(value, not self.divergence.shape(value).uniform)

    def is_near(self, instruction: Instruction) -> bool:
        """Whether its operands are at hand. Those of another block's instructions may not be."""
        return self._home.get(instruction) in (self._prologue, self.block)

    def in_lane(self, value: Value, lane: int, depth: int = _MAX_DEPTH) -> Value:
        """The value in one active lane, by scalar arithmetic where its operands are at hand."""
        group, shape = self.group, self.divergence.shape(value)
        if shape.uniform:
            return self.scalar(value)
        if shape.stride is not None and shape.exact:
            step = shape.stride * lane
            if value.type.kind == "pointer":
                return group.offset(self.scalar(value), step)
            return group.binary("add", self.scalar(value), step)
        assert isinstance(value, Instruction)
        if depth and value.op in _CHEAP and self.is_near(value):
            return group.add(value.copy([self.in_lane(v, lane, depth - 1) for v in value.operands]))
        return group.extract(self.wide(value), lane)

    def _spread(self, value: Value) -> Value:
        group, stride = self.group, self.divergence.shape(value).stride
        bases = group.broadcast(self.scalar(value))
        if not stride:
            return bases
        if value.type.kind == "pointer":
            return group.offset(bases, group.lane_numbers(I64, stride))
        return group.binary("add", bases, group.lane_numbers(value.type, stride))

    def per_lane(
        self, instruction: Instruction, body: Callable[[Instruction], Value] | None = None
    ) -> Value:
        """Run the instruction, or what `body` builds in its place, for each active lane."""
        group = self.group

        def run(lane: Value, operands: list[Value]) -> Value:
            if instruction.op == "call" and operands[0] is group.context:
                group.call("anyhip_select_lane", VOID, group.context, lane)
            return (body or group.add)(instruction.copy(operands))

        operands = [(self.narrowest(operand), operand.type) for operand in instruction.operands]
        return group.each_lane(instruction.type, operands, run)
