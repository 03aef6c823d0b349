"""Loads, stores and atomic operations of a group."""

from __future__ import annotations

from anyhip.compiler.ir import types
from anyhip.compiler.ir.model import TRUE, Constant, Instruction, Value, poison, zero
from anyhip.compiler.ir.types import DOUBLE, FLOAT, I32, I64, VOID, Type
from anyhip.compiler.targets.cpu import atomics
from anyhip.compiler.targets.cpu.context import is_global, is_shared
from anyhip.compiler.targets.cpu.group import Group
from anyhip.compiler.targets.cpu.lane_shapes import likely_stride
from anyhip.compiler.targets.cpu.operands import Operands

OPERATIONS = ("load", "store", "atomicrmw", "cmpxchg")
_PREFETCH_DISTANCE = 2048
_MAX_SPACING = 4  # Lanes up to this many elements apart still share whole vectors.
# For each atomic operation: the instruction or intrinsic, and the value that changes nothing.
_COMBINING = {
    "add": ("add", "0"),
    "sub": ("sub", "0"),
    "and": ("and", "-1"),
    "or": ("or", "0"),
    "xor": ("xor", "0"),
    "fadd": ("fadd", "-0.0"),
    "max": ("llvm.smax", None),
    "min": ("llvm.smin", None),
    "umax": ("llvm.umax", None),
    "umin": ("llvm.umin", None),
    "fmax": ("llvm.maxnum", None),
    "fmin": ("llvm.minnum", None),
}


def widen(operands: Operands, instruction: Instruction) -> Value:
    if instruction.op in ("atomicrmw", "cmpxchg"):
        return _atomic(operands, instruction)
    type = instruction.type if instruction.op == "load" else instruction.operands[0].type
    ordered = "atomic" in instruction.flags or "volatile" in instruction.flags
    plain = type.is_scalar and type.bits in (8, 16, 32, 64)
    if not plain or (ordered and not is_shared(instruction.address)):
        return operands.per_lane(instruction)
    return _Access(operands, instruction, type).build()


def once(group: Group, original: Instruction, instruction: Instruction) -> Value:
    """Add a scalar copy of an instruction. A block's threads share a worker, so an atomic
    operation on shared memory needs no lock."""
    if original.op not in ("atomicrmw", "cmpxchg") or not is_shared(original.address):
        return group.add(instruction)
    address, value, *new = instruction.operands
    if new:
        old = group.load(value.type, address)
        equal = group.compare("eq", old, value)
        group.store(group.select(equal, new[0], old), address)
        return group.assemble(instruction.type, [old, equal])
    if instruction.flags[-1] not in (*_COMBINING, "xchg"):
        return group.add(instruction)
    old = group.load(value.type, address)
    if instruction.flags[-1] != "xchg":
        value = _combine(group, _COMBINING[instruction.flags[-1]][0], old, value)
    group.store(value, address)
    return old


def _combine(group: Group, operation: str, left: Value, right: Value) -> Value:
    if operation.startswith("llvm."):
        return group.call(operation, left.type, left, right)
    return group.binary(operation, left, right)


def _atomic(operands: Operands, instruction: Instruction) -> Value:
    """Where all lanes update one address, one operation does for all if it can."""
    group, shape = operands.group, operands.divergence.shape
    kind = instruction.flags[-1] if instruction.op == "atomicrmw" else ""
    address, value = instruction.operands[:2]

    def update(total: Value) -> Value:
        return once(group, instruction, instruction.copy([operands.scalar(address), total]))

    if kind in _COMBINING and shape(address).uniform and value.type.is_scalar:
        if kind == "fadd":
            if operands.is_used(instruction) or value.type not in (FLOAT, DOUBLE):
                return operands.per_lane(instruction, lambda copy: once(group, instruction, copy))
            terms = group.active(operands.wide(value), "-0.0")
            atomics.add_in_order(group, operands.scalar(address), terms, is_shared(address))
            return poison(terms.type)
        if not operands.is_used(instruction):
            update(_reduce(group, kind, operands.wide(value)))
            return poison(group.wide(value.type))
        if kind == "add":  # Each lane gets what it would have got in its turn.
            own = sums = group.active(operands.wide(value), 0)
            for step in (1 << n for n in range(group.width.bit_length() - 1)):
                lanes = [n - step if n >= step else group.width for n in range(group.width)]
                sums = group.binary("add", sums, group.shuffle(sums, lanes, zero(sums.type)))
            old = group.broadcast(update(group.extract(sums, group.width - 1)))
            return group.binary("add", old, group.binary("sub", sums, own))
    return operands.per_lane(instruction, lambda copy: once(group, instruction, copy))


def _reduce(group: Group, kind: str, values: Value) -> Value:
    operation, neutral = _COMBINING["add" if kind == "sub" else kind]
    if neutral is not None:
        values = group.active(values, neutral)
    elif not group.is_full:  # Any active lane's value is neutral for a minimum or a maximum.
        some = group.extract(values, group.first_lane())
        values = group.select(group.mask, values, group.broadcast(some))
    while values.type.length > 1:
        low, high = group.pieces(values, values.type.length // 2)
        values = _combine(group, operation, low, high)
    return group.extract(values, 0)


def test_stride(operands: Operands, address: Value, stride: int) -> tuple[Value, Value]:
    """The address in lane 0 if the active lanes have this stride, and whether they do."""
    group = operands.group
    addresses = group.freeze(operands.wide(address))
    # An address that all lanes read must be an active lane's.
    start = group.extract(addresses, 0 if stride else group.first_lane())
    expected = group.offset(group.broadcast(start), group.lane_numbers(I64, stride))
    wrong = group.bits(group.active(group.compare("ne", addresses, expected), "false"))
    return start, group.compare("eq", wrong, 0)


class _Access:
    """A load or a store of a number or a pointer."""

    def __init__(self, operands: Operands, instruction: Instruction, type: Type) -> None:
        self.operands, self.group, self.instruction = operands, operands.group, instruction
        self.type, self.address = type, instruction.address
        self.stored = operands.wide(instruction.operands[0]) if instruction.op == "store" else None

    def build(self) -> Value:
        group, stride = self.group, self.operands.divergence.shape(self.address).stride
        spacing, apart = divmod(stride or 0, self.type.size)
        if stride == 0:
            return self.store_last()
        if spacing == 1 and not apart and group.streaming and is_global(self.address):
            self.prefetch()
        if spacing in (1, -1) and not apart:
            return self.consecutive(self.operands.scalar(self.address), spacing)
        if 1 < spacing <= _MAX_SPACING and not apart and group.machine.has_masks:
            return self.spaced(self.operands.scalar(self.address), spacing)
        guess = (
            likely_stride(self.address, self.operands.divergence.shape) if stride is None else None
        )
        if guess == self.type.size or (guess == 0 and not self.stored):
            return self.guessed(guess)
        return self.scattered()

    def prefetch(self) -> None:
        """Fetch what the next groups will want or, in a loop, what this one will in its next turn.
        Turns are longer than a plain loop's, so the CPU alone sees too little ahead."""
        group, operands = self.group, self.operands
        address = operands.scalar(self.address)
        distance: Value | int = _PREFETCH_DISTANCE
        if group.in_loop:
            here, slot = (
                group.cast("ptrtoint", address, I64),
                operands.slot(self.instruction, False, I64),
            )
            distance = group.binary("sub", here, group.freeze(group.load(I64, slot)))
            group.store(here, slot)
        hints = [
            Constant(I32, hint) for hint in (0, 3 - group.in_loop, 1)
        ]  # To read, how near, data.
        for line in range(0, group.width * self.type.size, 64):
            group.call(
                "llvm.prefetch", VOID, group.offset(group.offset(address, distance), line), *hints
            )

    def guessed(self, stride: int) -> Value:
        """A test and one plain access take a fraction of the time of a gather."""
        group, operands = self.group, self.operands
        start, holds = test_stride(operands, self.address, stride)

        def plain() -> Value:
            if stride:
                return self.consecutive(start, 1)
            return group.broadcast(group.add(self.instruction.copy([start])))

        return group.either(holds, plain, lambda: operands.aside(self.scattered))

    def scattered(self) -> Value:
        group = self.group
        machine = group.machine
        if self.type.size >= 4 and (machine.has_masks if self.stored else machine.has_gathers):
            return self.masked(
                "gather", "scatter", self.operands.wide(self.address), group.mask, self.stored
            )
        return self.operands.per_lane(self.instruction)

    def store_last(self) -> Value:
        """Of the lanes that write one address, any may win."""
        group = self.group
        assert self.stored
        zeros = group.call("llvm.ctlz", types.integer(group.width), group.bits(group.mask), TRUE)
        value = group.extract(self.stored, group.binary("xor", zeros, group.width - 1))
        return group.add(self.instruction.copy([value, self.operands.scalar(self.address)]))

    def masked(
        self, load: str, store: str, address: Value, mask: Value, stored: Value | None
    ) -> Value:
        if stored:
            return self.group.call(f"llvm.masked.{store}", VOID, stored, address, mask)
        type = types.vector(mask.type.length, self.type)
        return self.group.call(f"llvm.masked.{load}", type, address, mask, zero(type))

    def consecutive(self, start: Value, direction: int) -> Value:
        group = self.group
        order = range(group.width)[::direction]
        if direction < 0:
            start = group.offset(start, 1 - group.width, self.type)
        stored = self.stored and group.shuffle(self.stored, order)

        def ordered(access: Value) -> Value:
            return access if stored else group.shuffle(access, order)

        def whole() -> Value:
            return ordered(
                group.store(stored, start, 1)
                if stored
                else group.load(group.wide(self.type), start, 1)
            )

        def partial() -> Value:
            if self.type.size < 4 and not group.machine.has_masks:
                return self.operands.aside(lambda: self.operands.per_lane(self.instruction))
            return ordered(
                self.masked("load", "store", start, group.shuffle(group.mask, order), stored)
            )

        if group.is_full:
            return whole()
        if group.machine.has_masks:
            return partial()
        return group.either(group.compare("eq", group.bits(group.mask), -1), whole, partial)

    def spaced(self, start: Value, spacing: int) -> Value:
        """One field of consecutive structs."""
        group, width = self.group, self.group.width
        places = [width if n % spacing else n // spacing for n in range(width * spacing)]
        mask = group.shuffle(group.mask, places, zero(group.mask_type))
        stored = self.stored and group.shuffle(self.stored, places)
        result = self.masked("load", "store", start, mask, stored)
        return result if stored else group.shuffle(result, range(0, width * spacing, spacing))
