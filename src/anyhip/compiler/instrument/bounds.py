"""Checks accesses to a table of constants, and to one of several local or shared arrays, as
after two buffers have been swapped."""

from __future__ import annotations

from typing import NamedTuple

from anyhip.compiler.instrument import sites
from anyhip.compiler.instrument.access_kinds import CONSTANT, STATIC_SHARED, WRITES
from anyhip.compiler.instrument.accesses import Access, accesses_of, is_fixed, is_shared
from anyhip.compiler.instrument.sites import Event, Sites
from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.flow import bases
from anyhip.compiler.ir.model import Constant, Function, GlobalVariable, Instruction, Value
from anyhip.compiler.ir.types import I64, PTR


class Bounds(NamedTuple):
    start: Value
    size: Value
    space: int  # A site's flag, or 0 for local memory.

    def guard(
        self, build: Builder, all_sites: Sites, instruction: Instruction, access: Access
    ) -> None:
        assert isinstance(access.size, int)
        address = instruction.operands[access.operand]
        offset = build.binary("sub", sites.word(build, address), sites.word(build, self.start))
        end = build.call("llvm.uadd.sat", I64, offset, Constant(I64, access.size))
        is_outside = build.compare("ugt", end, self.size)
        site = all_sites.at(instruction, access.flags & WRITES | self.space, access.size)
        sites.report_if(build, site, Event.OVERRUN, is_outside, offset, self.size)
        if self.space != STATIC_SHARED:  # There the inspector turns stores aside.
            instruction.operands[access.operand] = build.select(is_outside, self.start, address)


def _array(base: Value) -> Bounds | None:
    if isinstance(base, Instruction) and base.op == "alloca" and not base.operands:
        return Bounds(base, Constant(I64, base.source.size), 0)
    if isinstance(base, GlobalVariable) and base.is_defined and (is_shared(base) or is_fixed(base)):
        space = STATIC_SHARED if is_shared(base) else CONSTANT
        return Bounds(base, Constant(I64, base.content.size), space)
    return None


def add_bounds(function: Function) -> dict[Value, Bounds]:
    """By address. Beside each choice between pointers it adds one between their arrays."""
    known: dict[Value, Bounds] = {}
    added: dict[Instruction, list[Instruction]] = {}

    def follow(pointer: Value, space: int) -> Bounds:
        while isinstance(pointer, Instruction) and pointer.op in ("getelementptr", "freeze"):
            pointer = pointer.operands[0]
        if found := known.get(pointer) or _array(pointer):
            return found
        assert isinstance(pointer, Instruction)
        start, size = added[pointer] = [Instruction(pointer.op, type) for type in (PTR, I64)]
        known[pointer] = Bounds(start, size, space)
        condition = pointer.operands[: pointer.op == "select"]
        choices = [follow(each, space) for each in pointer.operands[len(condition) :]]
        start.operands = [*condition, *(each.start for each in choices)]
        size.operands = [*condition, *(each.size for each in choices)]
        start.targets, size.targets = list(pointer.targets), list(pointer.targets)
        return known[pointer]

    result: dict[Value, Bounds] = {}
    for instruction in function.instructions():
        for access in accesses_of(instruction):
            address = instruction.operands[access.operand]
            arrays = [_array(base) for base in bases(address)]
            spaces = {array and array.space for array in arrays}
            space = spaces.pop()
            if spaces or space is None or not isinstance(access.size, int):
                continue
            if len(arrays) > 1:
                result[address] = follow(address, space)
            elif space == CONSTANT and arrays[0]:
                result[address] = arrays[0]
    for block in function.blocks if added else ():
        block.instructions = [
            new for old in block.instructions for new in [old, *added.get(old, ())]
        ]
    return result
