"""Makes one access of the accesses to neighbouring fields: of a `float4`, a struct or a short row.

A group can move whole records with plain vector accesses and shuffles, where each field by itself
would take a gather or a scatter. A record of up to 8 bytes becomes an integer, and a longer one a
vector of integers.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from anyhip.compiler.ir import types
from anyhip.compiler.ir.builder import Builder, rewrite
from anyhip.compiler.ir.flow import reachable
from anyhip.compiler.ir.model import (
    Block,
    Function,
    Instruction,
    Module,
    Value,
    integer_of,
    poison,
)
from anyhip.compiler.ir.types import VOID, Type
from anyhip.compiler.targets.cpu.context import is_global
from anyhip.compiler.targets.cpu.lane_shapes import likely_stride, rough_shapes
from anyhip.compiler.targets.cpu.short_vectors import (
    INTEGER_BYTES,
    MAX_MOVED_BYTES,
    move,
    record_type,
)

_MAX_BYTES = 64


class _Field(NamedTuple):
    access: Instruction
    offset: int
    room: int = 0  # The bytes that its record may take.

    @property
    def size(self) -> int:
        return self.access.accessed_type.size

    @property
    def end(self) -> int:
        return self.offset + self.size

    def overlaps(self, other: _Field) -> bool:
        return self.offset < other.end and other.offset < self.end


def is_record(type: Type) -> bool:
    return type.kind == "vector" and type.element.bits >= 8 and type.size <= MAX_MOVED_BYTES


def combine(module: Module, kernel: Function, width: int) -> None:
    shape = rough_shapes(reachable(kernel), width)

    def room(access: Instruction) -> int:
        """How long a record may be. Those of neighbouring lanes must not overlap: in a stencil each
        access is a plain one already, and lanes in step would notice another order of stores."""
        stride = likely_stride(access.address, shape)
        if stride is None:
            return _MAX_BYTES if access.op == "load" or is_global(access.address) else 0
        return min(abs(stride), _MAX_BYTES)

    groups = [fields for block in kernel.blocks for fields in _records(block, room)]
    place = {i: n for n, i in enumerate(kernel.instructions())}
    record_of = {field.access: fields for fields in groups for field in fields}
    loaded: dict[Instruction, Value] = {}

    def change(build: Builder, instruction: Instruction) -> Value | None:
        if instruction.callee.startswith(("llvm.memcpy", "llvm.memmove", "llvm.memset")):
            return (
                None
                if all(shape(v).uniform for v in instruction.operands)
                else move(build, instruction)
            )
        if instruction not in record_of:
            return None
        fields = record_of[instruction]
        (own,) = (field for field in fields if field.access is instruction)
        start = build.offset(instruction.address, fields[0].offset - own.offset)
        if instruction.op == "store":
            if place[instruction] == max(place[field.access] for field in fields):
                build.store(_pack(build, fields), start, 1)
            return poison(VOID)
        if fields[0].access not in loaded:
            loaded[fields[0].access] = build.load(_type_of(fields), start, 1)
        return _unpack(
            build, loaded[fields[0].access], own.offset - fields[0].offset, instruction.type
        )

    rewrite(module, kernel, change)


def _records(block: Block, room: Callable[[Instruction], int]) -> Iterator[list[_Field]]:
    """Loads may move up to the first of them, past other loads. Stores may move down to the last,
    past accesses to other fields of the same record."""
    pending: dict[tuple[str, Hashable], list[_Field]] = {}
    for instruction in block.instructions:
        op, key, field = instruction.op, None, None
        if op in ("load", "store") and not instruction.flags:
            key, offset = split(instruction.address)
            field = _Field(instruction, offset)
        elif not touches_memory(instruction):
            continue
        if op != "load" or not field:
            for kind, other in [each for each in pending if each[0] == "load"]:
                yield from _contiguous(pending.pop((kind, other)), room)
        stores = next((each for each in pending if each[0] == "store"), None)
        if stores and (not field or stores[1] != key or any(map(field.overlaps, pending[stores]))):
            yield from _contiguous(pending.pop(stores), room)
        if field and instruction.accessed_type.bits in (8, 16, 32, 64):
            pending.setdefault((op, key), []).append(field)
    for fields in pending.values():
        yield from _contiguous(fields, room)


def touches_memory(instruction: Instruction) -> bool:
    """Calls of primitives and of device functions have at least the context as a pointer."""
    if instruction.op == "call":
        return any(argument.type.kind == "pointer" for argument in instruction.arguments)
    return instruction.op in ("load", "store", "atomicrmw", "cmpxchg", "fence")


def split(address: Value) -> tuple[Hashable, int]:
    """An address as something that names a record, and a constant number of bytes."""
    if not isinstance(address, Instruction) or address.op != "getelementptr":
        return address, 0
    key, offset = split(address.operands[0])
    type = address.source
    for position, index in enumerate(address.operands[1:]):
        if position and type.kind == "struct":
            offset += type.offsets[integer_of(index) or 0]
            type = type.member(integer_of(index) or 0)
            continue
        type = type.member(0) if position else type
        variable, constant = _split_index(index, "")
        key = key if variable is None else (key, variable, type.size)
        offset += constant * type.size
    return key, offset


def _split_index(index: Value, promise: str) -> tuple[Hashable, int]:
    """`promise` is the flag that a sum needs, for its parts to be widened one by one."""
    if (number := integer_of(index)) is not None:
        return None, number
    if isinstance(index, Instruction):
        if index.op in ("sext", "zext") and not promise:
            variable, constant = _split_index(
                index.operands[0], "nsw" if index.op == "sext" else "nuw"
            )
            return (index.op, variable), constant
        is_sum = index.op == "add" and (promise in index.flags or index.type.bits == 64)
        if (is_sum or "disjoint" in index.flags) and (integer_of(index.operands[1]) or -1) > 0:
            variable, constant = _split_index(index.operands[0], promise)
            return variable, constant + (integer_of(index.operands[1]) or 0)
    return index, 0


def _contiguous(fields: list[_Field], room: Callable[[Instruction], int]) -> Iterator[list[_Field]]:
    fields = sorted(fields, key=lambda field: field.offset)
    most = room(fields[0].access) if len(fields) > 1 else 0
    fields = [field._replace(room=most) for field in fields]
    while fields:
        run = fields[:1]
        for field in fields[1:]:
            if field.offset != run[-1].end or field.end > run[0].offset + most:
                break
            run.append(field)
        while len(run) > 1 and not _has_type(run):
            run.pop()
        if len(run) > 1:
            yield run
        fields = fields[len(run) :]


def _has_type(fields: list[_Field]) -> bool:
    total, unit = sum(field.size for field in fields), _unit(fields)
    starts = (field.offset - fields[0].offset for field in fields)
    return total % unit == 0 and all(
        start // unit == (start + field.size - 1) // unit
        for start, field in zip(starts, fields, strict=True)
    )


def _unit(fields: list[_Field]) -> int:
    """The bytes in each integer of a record. Fields that are shorter share one."""
    total, widest = sum(field.size for field in fields), max(field.size for field in fields)
    if total == fields[0].room == 2 * widest == 8:
        return widest  # Pairs that lie side by side part with fewer shuffles.
    return total if total in INTEGER_BYTES else max(widest, 4 if total % 4 == 0 else 1)


def _type_of(fields: list[_Field]) -> Type:
    return record_type(sum(field.size for field in fields), _unit(fields))


def _unpack(build: Builder, record: Value, offset: int, type: Type) -> Value:
    index, within = divmod(offset, record.type.element.size)
    word = build.extract(record, index) if record.type.kind == "vector" else record
    word = build.binary("lshr", word, 8 * within) if within else word
    bits = build.resize(word, types.integer(type.bits))
    return build.cast("inttoptr" if type.kind == "pointer" else "bitcast", bits, type)


def _pack(build: Builder, fields: list[_Field]) -> Value:
    type, words = _type_of(fields), dict[int, Value]()
    for field in fields:
        value = field.access.operands[0]
        index, within = divmod(field.offset - fields[0].offset, type.element.size)
        op = "ptrtoint" if value.type.kind == "pointer" else "bitcast"
        # A field that was never set must not spoil the others.
        bits = build.cast(op, build.freeze(value), types.integer(value.type.bits))
        word = build.resize(bits, type.element)
        word = build.binary("shl", word, 8 * within) if within else word
        words[index] = build.binary("or", words[index], word) if index in words else word
    if type.kind != "vector":
        return words[0]
    record: Value = poison(type)
    for index, word in words.items():
        record = build.insert(record, word, index)
    return record
