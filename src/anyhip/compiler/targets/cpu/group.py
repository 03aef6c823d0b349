"""Builds code that acts on all the lanes of a group at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from anyhip.compiler.ir import types
from anyhip.compiler.ir.builder import Builder, constant, integers
from anyhip.compiler.ir.model import TRUE, Block, Constant, Instruction, Module, Value, poison
from anyhip.compiler.ir.types import I1, I32, VOID, Type
from anyhip.compiler.targets.cpu.machine import Machine


def members(type: Type) -> Iterator[tuple[int, Type]]:
    return enumerate(type.members if type.kind == "struct" else type.members * type.length)


class Group(Builder):
    """A value that differs between lanes is wide: a vector, or for a type with members, a struct
    of wide members. Lanes outside `mask` may hold poison, and must have no effect."""

    def __init__(self, module: Module, width: int, machine: Machine, context: Value) -> None:
        super().__init__(module)
        self.width, self.machine, self.context = width, machine, context
        self.blocks = [self.block]
        self.mask_type = types.vector(width, I1)
        self.everyone = constant(self.mask_type, "true")
        self.mask: Value = self.everyone  # Never empty.
        # Whether the next group runs the present code before this group does again. If so, the
        # groups sweep through memory together.
        self.streaming = False
        self.ahead = 0  # In a loop, by how many iterations prefetches lead.
        self.may_run_once = False  # That loop steps by the grid, which often covers all the data.
        self.is_large = False  # So large a kernel that short code matters more than quick code.
        self.line: Mapping[str, str] = {}  # The attachments of what is being widened.
        self.allocas = Builder(module)
        self.at_start = Builder(module)  # Runs once, and not again when the group resumes.
        self._buffers: dict[int, Value] = {}

    def add(self, instruction: Instruction) -> Instruction:
        instruction.attachments = self.line
        self.block.instructions.append(instruction)
        return instruction

    @property
    def is_full(self) -> bool:
        return self.mask is self.everyone

    def buffer(self, size: int) -> Value:
        """Memory for one instruction's own use."""
        if size not in self._buffers:
            self._buffers[size] = self.allocas.alloca(types.vector(size, types.I8))
        return self._buffers[size]

    def start(self, block: Block | None = None) -> Block:
        self.block = block or Block()
        self.blocks.append(self.block)
        return self.block

    def wide(self, type: Type) -> Type:
        if type.is_scalar:
            return types.vector(self.width, type)
        return types.struct([self.wide(member) for _, member in members(type)])

    def assemble(self, type: Type, parts: Sequence[Value]) -> Value:
        result: Value = poison(type)
        for index, part in enumerate(parts):
            result = self.insert(result, part, index)
        return result

    def broadcast(self, value: Value) -> Value:
        type = value.type
        if isinstance(value, Constant) and value.text in ("poison", "undef", "zeroinitializer"):
            return Constant(self.wide(type), value.text)
        if type.is_scalar:
            return self.splat(value, self.width)
        parts = [self.broadcast(self.extract(value, index)) for index, _ in members(type)]
        return self.assemble(self.wide(type), parts)

    def blend(self, mask: Value, chosen: Value, other: Value) -> Value:
        """`select` for wide values, which may be structs."""
        if chosen.type.kind == "vector":
            return self.select(mask, chosen, other)
        parts = [
            self.blend(mask, self.extract(chosen, index), self.extract(other, index))
            for index, _ in members(chosen.type)
        ]
        return self.assemble(chosen.type, parts)

    def active(self, value: Value, otherwise: int | str) -> Value:
        """A vector with a harmless constant in the lanes that are off."""
        if self.is_full:
            return value
        return self.select(self.mask, value, constant(value.type, otherwise))

    def lane_numbers(self, type: Type = I32, stride: int = 1) -> Value:
        return integers(type, [lane * stride for lane in range(self.width)])

    def bits(self, mask: Value) -> Value:
        return self.cast("bitcast", mask, types.integer(self.width))

    def first_lane(self) -> Value:
        return self.call("llvm.cttz", types.integer(self.width), self.bits(self.mask), TRUE)

    def last_lane(self) -> Value:
        zeros = self.call("llvm.ctlz", types.integer(self.width), self.bits(self.mask), TRUE)
        return self.binary("xor", zeros, self.width - 1)

    def either(
        self, condition: Value, one: Callable[[], Value], other: Callable[[], Value]
    ) -> Value:
        """Builds both arms of a branch, and gives the result of the one that runs."""
        arms, join, results = (Block(), Block()), Block(), []
        self.branch(condition, *arms)
        for arm, build in zip(arms, (one, other), strict=True):
            self.start(arm)
            results.append((build(), self.block))
            self.jump(join)
        self.start(join)
        type = results[0][0].type
        return poison(VOID) if type == VOID else self.phi(type, results)

    def each_lane(
        self,
        type: Type,
        operands: Sequence[tuple[Value, Type]],
        body: Callable[[Value, list[Value]], Value],
    ) -> Value:
        """A loop that runs `body(lane, that lane's operands)` for each active lane, in order.

        Each operand comes with its type in one lane; one that has that type is the same in all.
        """
        sources = [
            v if v.type == scalar else _Cells(self, scalar).fill(v) for v, scalar in operands
        ]
        results = None if type == VOID else _Cells(self, type)
        pending, before = (
            self.resize(self.bits(self.mask), types.integer(max(self.width, 32))),
            self.block,
        )
        self.jump(loop := Block())
        self.start(loop)
        remaining = self.phi(pending.type, [(pending, before)])
        lane = self.resize(self.call("llvm.cttz", pending.type, remaining, TRUE), I32)
        result = body(lane, [s.read(lane) if isinstance(s, _Cells) else s for s in sources])
        if results:
            results.write(lane, result)
        rest = self.binary("and", remaining, self.binary("sub", remaining, 1))
        remaining.operands.append(rest)
        remaining.targets.append(self.block)
        self.branch(self.compare("ne", rest, 0), loop, after := Block())
        self.start(after)
        return results.wide() if results else poison(VOID)


class _Cells:
    """A wide value in memory, where single lanes are cheap to reach."""

    def __init__(self, group: Group, type: Type) -> None:
        self.group, self.type = group, type
        self.parts = [] if type.is_scalar else [_Cells(group, m) for _, m in members(type)]
        if type.is_scalar:
            # In a vector, integers of other widths would share bytes.
            self.cell = types.integer(8 * type.size) if type.kind == "int" else type
            self.memory = group.allocas.alloca(group.wide(self.cell))

    def fill(self, wide: Value) -> _Cells:
        group = self.group
        for index, part in enumerate(self.parts):
            part.fill(group.extract(wide, index))
        if self.type.is_scalar:
            group.store(group.cast("zext", wide, group.wide(self.cell)), self.memory)
        return self

    def wide(self) -> Value:
        group = self.group
        if not self.type.is_scalar:
            return group.assemble(group.wide(self.type), [part.wide() for part in self.parts])
        return group.cast(
            "trunc", group.load(group.wide(self.cell), self.memory), group.wide(self.type)
        )

    def read(self, lane: Value) -> Value:
        group = self.group
        if not self.type.is_scalar:
            return group.assemble(self.type, [part.read(lane) for part in self.parts])
        return group.cast(
            "trunc", group.load(self.cell, group.offset(self.memory, lane, self.cell)), self.type
        )

    def write(self, lane: Value, value: Value) -> None:
        group = self.group
        for index, part in enumerate(self.parts):
            part.write(lane, group.extract(value, index))
        if self.type.is_scalar:
            group.store(
                group.cast("zext", value, self.cell), group.offset(self.memory, lane, self.cell)
            )
