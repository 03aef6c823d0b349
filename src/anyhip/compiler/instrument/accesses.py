"""Which memory an instruction reads and writes, and what its addresses are computed from."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from anyhip.compiler.instrument.access_kinds import ATOMIC, WRITES
from anyhip.compiler.ir.model import SHARED_SPACE, Argument, GlobalVariable, Instruction, Value
from anyhip.compiler.ir.types import PTR, Type

_EXPONENT_BYTES = 4
_WIDEST_ACCESS = 16  # Of a GPU.


class Access(NamedTuple):
    operand: int  # Which is the address.
    size: Value | int
    flags: int


def accesses_of(instruction: Instruction) -> Iterator[Access]:
    op, operands, callee = instruction.op, instruction.operands, instruction.callee
    atomic = ATOMIC * ("atomic" in instruction.flags)
    if op == "load":
        yield Access(0, stored_bytes(instruction.type), atomic)
    elif op == "store":
        yield Access(1, stored_bytes(operands[0].type), WRITES | atomic)
    elif op in ("atomicrmw", "cmpxchg"):
        yield Access(0, stored_bytes(operands[1].type), WRITES | ATOMIC)
    elif is_range(instruction):
        if not callee.startswith("llvm.memset"):
            yield Access(1, operands[2], 0)
        yield Access(0, operands[2], WRITES)
    elif callee.startswith("__nv_") and "nan" not in callee:  # Such as `sincos` and `frexp`.
        size = _EXPONENT_BYTES if "frexp" in callee or "remquo" in callee else 0
        for index, operand in enumerate(instruction.arguments):
            if operand.type == PTR:
                yield Access(index, size or operands[0].type.size, WRITES)


def is_range(instruction: Instruction) -> bool:
    return instruction.callee.startswith(("llvm.memcpy", "llvm.memmove", "llvm.memset"))


def needed_alignment(instruction: Instruction, access: Access) -> int:
    """What a GPU needs, since it makes accesses as wide as their types allow."""
    if is_range(instruction):
        return min(stated_alignment(instruction, access.operand), _WIDEST_ACCESS)
    return min(instruction.alignment or 1, _WIDEST_ACCESS)


def stated_alignment(call: Instruction, operand: int) -> int:
    words = call.attributes[operand] if call.attributes else ()
    return next((int(word[6:]) for word in words if word.startswith("align ")), 1)


def is_shared(base: Value) -> bool:
    return isinstance(base, GlobalVariable) and base.space == SHARED_SPACE


def is_local(base: Value) -> bool:
    """Whether it is a thread's own variable or argument."""
    if isinstance(base, Argument):
        return base.by_value is not None
    return isinstance(base, Instruction) and base.op == "alloca"


def is_fixed(base: Value) -> bool:
    """Whether it is a table or a string of the program's, which nobody can write."""
    return isinstance(base, GlobalVariable) and base.constant and base.is_defined


def is_internal(base: Value) -> bool:
    """Whether it is the word that the back end's own barriers count in."""
    return isinstance(base, Instruction) and base.callee == "__anyhip_tally"


def stored_bytes(type: Type) -> int:
    """Without the padding of an array's element. LLVM moves a struct's last six bytes as `i48`."""
    bits = type.length * type.element.bits if type.kind == "vector" else type.bits
    return (bits + 7) // 8 or type.size
