"""Gives the operands of a group's products of tiles their places in memory.

A tile is far too large for the CPU's registers, so as a value it would be copied for every product.
Here a factor is stored and prepared once for all the products of a block that use it, and a total
that goes from product to product stays in one place, its home, through loops and barriers.
"""

from __future__ import annotations

from collections import defaultdict

from anyhip.compiler.ir import types
from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.model import Block, Constant, Function, Instruction, Module, Value
from anyhip.compiler.ir.types import I8, I32, I64, PTR, VOID, Type
from anyhip.compiler.ptx.fragments import LANES, PRODUCT
from anyhip.compiler.targets.cpu import products, totals
from anyhip.compiler.targets.cpu.context import LANE
from anyhip.compiler.targets.cpu.machine import Machine

# These move one register of all the lanes, whatever the mask. They take the lane's number, so that
# they count as differing between lanes, and then an address. A type ends their names.
LOAD, STORE = "anyhip_tile_load.", "anyhip_tile_store."
_PRODUCT = PRODUCT.removeprefix("__")

_Factor = tuple[products.Operand, tuple[Value, ...]]


def place_operands(module: Module, kernel: Function, machine: Machine, private_bytes: int) -> int:
    """For a kernel whose blocks end at barriers. Returns the new size of its private memory."""
    calls = [i for i in kernel.instructions() if i.callee.startswith(_PRODUCT)]
    if not calls:
        return private_bytes
    names = dict.fromkeys(call.callee for call in calls)
    plans = {name: products.define(module, name, machine.vector_bytes) for name in names}
    code, homes = _Code(module, kernel), dict[Instruction, Value]()
    for family, cells in totals.homes(kernel, calls):
        home = code.prologue.offset(code.private, private_bytes)
        private_bytes += plans[family[0].callee].total.size
        homes |= dict.fromkeys(family, home)
        for index, cell in enumerate(cells):
            _move_in(code, cell, home, index)
    for block in kernel.blocks:
        _place_factors(code, block, plans)
    for call in calls:
        _multiply(code, call, plans[call.callee], homes.get(call))
    code.finish()
    return private_bytes


class _Code:
    """Changes to a kernel. They are gathered, so that the analysis sees it as it was."""

    def __init__(self, module: Module, kernel: Function) -> None:
        self._module, self._kernel = module, kernel
        self._added: dict[Instruction, Builder] = {}
        self._scratch: dict[tuple[int, int | None], Value] = {}
        self.prologue = self.before(kernel.blocks[0].terminator)
        self.private = self.prologue.call("anyhip_private_memory", PTR, kernel.arguments[0])
        self._lane = self.prologue.call(LANE, I32, kernel.arguments[0])
        self.factors: dict[Instruction, list[Value]] = defaultdict(list)  # Of each product.
        self.loaded: dict[tuple[Instruction, Value], Value] = {}  # For a user, in a value's place.
        self.replaced: dict[Value, Value] = {}
        self.dropped: set[Instruction] = set()

    def before(self, instruction: Instruction) -> Builder:
        return self._added.setdefault(instruction, Builder(self._module))

    def scratch(self, size: int, number: int | None) -> Value:
        """Memory that lasts to the end of a block. Factors have numbers, and the total has none."""
        if (size, number) not in self._scratch:
            memory = self._scratch[size, number] = self.prologue.alloca(types.array(size, I8))
            memory.alignment = products.ALIGNMENT
        return self._scratch[size, number]

    def load(self, build: Builder, type: Type, operand: Value, index: int) -> Value:
        return build.call(f"{LOAD}{type}", type, self._lane, _row(build, operand, index, type))

    def store(self, build: Builder, value: Value, operand: Value, index: int) -> None:
        row = _row(build, operand, index, value.type)
        build.call(f"{STORE}{value.type}", VOID, self._lane, row, value)

    def store_own(self, build: Builder, value: Value, operand: Value, index: int) -> None:
        """For a place that only some lanes may reach."""
        row = _row(build, operand, index, value.type)
        build.store(value, build.offset(row, build.resize(self._lane, I64), value.type))

    def finish(self) -> None:
        for block in self._kernel.blocks:
            old, block.instructions = block.instructions, []
            for instruction in old:
                added = self._added.get(instruction)
                for each in [*(added.block.instructions if added else ()), instruction]:
                    each.operands = [self.loaded.get((instruction, v), v) for v in each.operands]
                    each.attachments = instruction.attachments
                    if each not in self.dropped:
                        block.instructions.append(each)
        self._kernel.replace(self.replaced)


def _row(build: Builder, operand: Value, index: int, type: Type) -> Value:
    return build.offset(operand, index * LANES * type.size)


def _place_factors(code: _Code, block: Block, plans: dict[str, products.Plan]) -> None:
    """Each register is stored as soon as it is made, so that it need not wait on the stack."""
    instructions, users = block.instructions, defaultdict[_Factor, list[Instruction]](list)
    used: dict[Instruction, list[_Factor]] = {}
    for call in instructions:
        if plan := plans.get(call.callee):
            registers, count = tuple(call.arguments[2:]), plan.left.registers
            right = registers[count : count + plan.right.registers]
            used[call] = [(plan.left, registers[:count]), (plan.right, right)]
            for factor in used[call]:
                users[factor].append(call)
    position: dict[Value, int] = {each: n for n, each in enumerate(instructions)}

    def moments(factor: _Factor) -> list[int]:
        """Before which instructions its registers are stored. One from another block, or one that
        may have to be loaded from a total's home, waits for the first product."""
        first = position[users[factor][0]]
        return [position[v] + 1 if v in position and _is_plain(v) else first for v in factor[1]]

    places: dict[_Factor, Value] = {}
    taken_until: dict[int, list[int]] = defaultdict(list)  # For each size, by scratch's number.
    for factor in sorted(users, key=lambda factor: min(moments(factor))):
        (operand, registers), when = factor, moments(factor)
        ends = taken_until[operand.size]
        number = next((n for n, end in enumerate(ends) if end < min(when)), len(ends))
        ends[number : number + 1] = [position[users[factor][-1]]]
        place = places[factor] = code.scratch(operand.size, number)
        for index, register in enumerate(registers):
            code.store(code.before(instructions[when[index]]), register, place, index)
        if operand.prepare:
            code.before(users[factor][0]).call(operand.prepare, VOID, place)
    for call, factors in used.items():
        code.factors[call] = [places[factor] for factor in factors]


def _is_plain(value: Value) -> bool:
    return isinstance(value, Instruction) and value.op not in ("phi", "extractvalue")


def _multiply(code: _Code, call: Instruction, plan: products.Plan, home: Value | None) -> None:
    build, total = code.before(call), home or code.scratch(plan.total.size, None)
    for index, start in enumerate(() if home else totals.starts(call)):
        code.store(build, start, total, index)
    build.call(plan.multiply, VOID, *code.factors[call], total)
    code.dropped.add(call)
    if not home:
        loads = [code.load(build, t, total, index) for index, t in enumerate(call.type.members)]
        whole: Value = Constant(call.type, "poison")
        for index, loaded in enumerate(loads):
            whole = build.insert(whole, loaded, index)
        code.replaced[call] = whole


def _move_in(code: _Code, cell: totals.Cell, home: Value, index: int) -> None:
    code.dropped.update(cell.values)
    for user, value in cell.reads:
        code.loaded[user, value] = code.load(code.before(user), value.type, home, index)
    for user, value in cell.writes:
        store = code.store if user.op == "call" else code.store_own
        store(code.before(user), value, home, index)
