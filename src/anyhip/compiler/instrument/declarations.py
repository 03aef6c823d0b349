"""Keeps the optimiser from removing the mistakes that the checker looks for.

It may assume that nobody reads an unset variable, leaves an array or writes a constant, and it
drops shared variables that nobody reads. So `mark` passes those through calls that it knows nothing
of. After the last optimiser `reveal` undoes that, but for the calls that stand for declarations.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from anyhip.compiler.instrument.accesses import is_shared, stated_alignment
from anyhip.compiler.ir import types
from anyhip.compiler.ir.builder import Builder, rewrite
from anyhip.compiler.ir.flow import bases, closure
from anyhip.compiler.ir.model import (
    CONSTANT_SPACE,
    Function,
    GlobalVariable,
    Instruction,
    Module,
    Value,
    integer_of,
    poison,
)
from anyhip.compiler.ir.types import PTR, VOID, Type
from anyhip.compiler.library_files import is_library_file

_MARKER = "__anyhip_marker."
_HIDE = f"{_MARKER}hide"  # Gives back its pointer.
# Each is followed by a variable's description. One gives back its address, and one its first value.
_ARRAY, _UNSET = f"{_MARKER}array.", f"{_MARKER}unset."
_PURE = ["nounwind", "willreturn", "nomerge", "memory(none)"]
_STAYS = ["nounwind", "willreturn", "nomerge", "memory(inaccessiblemem: readwrite)"]
_LONGEST_SPLIT, _PIECE = 128, 4  # Bytes of a copy to or from an array, and of its parts.

_DECLARE = "anyhip.declare"  # Does nothing. It takes a variable and the number of its debug node.
_DECLARATION = re.compile(
    r"@llvm\.lifetime\.start\.p0\(ptr (%\S+)\).*\n    #dbg_declare\(ptr \1, !(\d+),.*"
)


class Declaration(NamedTuple):
    name: str
    line: str

    def encoded(self) -> str:
        return "\0".join(self).encode().hex()


def of_array(instruction: Instruction) -> Declaration | None:
    """If this is where the array at its first operand begins to exist."""
    return _described(instruction) if instruction.callee.startswith(_ARRAY) else None


def of_unset(instruction: Instruction) -> Declaration | None:
    """If this gives what a variable holds before it is set."""
    return _described(instruction) if instruction.callee.startswith(_UNSET) else None


def _described(call: Instruction) -> Declaration:
    return Declaration(*bytes.fromhex(call.callee.rpartition(".")[2]).decode().split("\0"))


def with_declarations(text: str) -> str:
    """Unoptimised IR that says where variables begin in a way that the IR model keeps."""
    text = _DECLARATION.sub(rf"@{_DECLARE}(ptr \1, i32 \2)", text)
    return f"{text}\ndefine internal void @{_DECLARE}(ptr %0, i32 %1) {{\n  ret void\n}}\n"


def mark(module: Module, follows_unset: bool) -> bool:
    """Marks the program's own functions. False if there was nothing to mark."""
    named = {f: [other for other, _ in module.mentions(f)] for f in module.functions}

    def callees(function: Function) -> list[Function]:
        return [other for other in named[function] if isinstance(other, Function)]

    own = [f for f in named if f.debug and f.is_defined]
    own = [f for f in own if not is_library_file(module.metadata.location(f.debug))]
    # Arrays that a GPU keeps in registers must not count towards the stack of a recursion.
    recurring = closure((f for f in own if f in closure(callees(f), callees)), callees)
    for function in own:
        _mark_locals(module, function, function not in recurring, follows_unset)
        _hide_constants(module, function)
        build = Builder(module)
        for variable in filter(is_shared, named[function]):
            _marker(build, _HIDE + ".shared", VOID, _STAYS, variable)
        function.blocks[0].instructions[:0] = build.block.instructions
    return any(name.startswith(_MARKER) for name in module.globals)


def _marker(build: Builder, name: str, type: Type, attributes: list[str], *given: Value) -> Value:
    call = build.call(name, type, *given)
    build.module.function(name).attributes = attributes
    return call


def _mark_locals(
    module: Module,
    function: Function,
    hides_arrays: bool,
    follows_unset: bool,
) -> None:
    hidden: dict[Value, Value] = {}
    for block in function.blocks:
        old, block.instructions = block.instructions, []
        build = Builder(module, block)
        for index, instruction in enumerate(old):
            if instruction.callee != _DECLARE:
                build.add(instruction)
                continue
            variable, number = instruction.arguments
            assert isinstance(variable, Instruction)
            node, metadata = f"!{integer_of(number)}", module.metadata
            declared = Declaration(metadata.node(node).text("name"), metadata.location(node))
            type, description = variable.source, declared.encoded()
            if _has_array(type):
                if hides_arrays:
                    hidden[variable] = _marker(build, _ARRAY + description, PTR, _STAYS, variable)
            elif follows_unset and not _is_set_at_once(variable, old[index + 1 :]):
                for offset, field in _fields(type, 0):
                    value = _marker(build, f"{_UNSET}{field}.{description}", field, _PURE)
                    build.store(value, build.offset(variable, offset), 1)
    for user in function.instructions() if hidden else ():
        if not user.callee.startswith(_ARRAY):
            user.operands = [hidden.get(operand, operand) for operand in user.operands]


def _is_set_at_once(variable: Instruction, following: list[Instruction]) -> bool:
    first = next((each for each in following if variable in each.operands), None)
    if first is None or first.op != "store":
        return False
    return first.address is variable and first.accessed_type == variable.source


def _has_array(type: Type) -> bool:
    return type.kind == "array" or any(map(_has_array, type.members))


def _fields(type: Type, start: int) -> Iterator[tuple[int, Type]]:
    if type.kind == "struct":
        for offset, member in zip(type.offsets, type.members, strict=True):
            yield from _fields(member, start + offset)
    elif type.is_scalar and type.size <= 8 and " " not in type.text:
        yield start, type


def _hide_constants(module: Module, function: Function) -> None:
    """Wherever a pointer to `__constant__` memory is written through, kept or passed on."""

    def is_constant(base: Value) -> bool:
        is_variable = isinstance(base, GlobalVariable) and base.externally_initialized
        return is_variable and base.type == types.pointer(CONSTANT_SPACE)

    def hide(build: Builder, user: Instruction) -> None:
        if user.op not in ("store", "call", "atomicrmw", "cmpxchg", "ret"):
            return
        count = 1 if user.callee.startswith("llvm.") else len(user.operands)
        for index, operand in enumerate(user.operands[:count]):
            if operand.type == PTR and any(map(is_constant, bases(operand))):
                user.operands[index] = _marker(build, _HIDE, PTR, _PURE, operand)

    rewrite(module, function, hide)


def reveal(module: Module, function: Function) -> None:
    if not any(name.startswith(_MARKER) for name in module.globals):
        return
    markers = [i for i in function.instructions() if i.callee.startswith((_HIDE, _ARRAY))]
    meant: dict[Value, Value] = {marker: marker.operands[0] for marker in markers}
    for marker in meant:
        while meant[marker] in meant:
            meant[marker] = meant[meant[marker]]
    function.replace(meant)
    arrays = {marker.operands[0] for marker in markers if marker.callee.startswith(_ARRAY)}

    def simplify(build: Builder, call: Instruction) -> Value | None:
        if call.callee.startswith(_HIDE):
            return poison(VOID)
        if call.callee.startswith("llvm.memcpy"):
            ends = {base for pointer in call.operands[:2] for base in bases(pointer)}
            return None if arrays.isdisjoint(ends) else _split_copy(build, call)
        return None

    rewrite(module, function, simplify)


def _split_copy(build: Builder, call: Instruction) -> Value | None:
    """A short copy becomes loads and stores, whose values have taints."""
    target, source, length = call.operands[:3]
    size = integer_of(length) or 0
    if not 0 < size <= _LONGEST_SPLIT:
        return None
    to, of = stated_alignment(call, 0), stated_alignment(call, 1)
    piece = min(size & -size, to, of, _PIECE)
    for offset in range(0, size, piece):
        type = types.integer(8 * piece)
        value = build.load(type, build.offset(source, offset), piece if offset else of)
        build.store(value, build.offset(target, offset), piece if offset else to)
    return poison(VOID)
