"""What PTX's names stand for: registers, variables and labels."""

from __future__ import annotations

import math
from typing import NamedTuple

from anyhip.compiler.ir import types
from anyhip.compiler.ir.model import (
    CONSTANT_SPACE,
    SHARED_SPACE,
    Block,
    Constant,
    GlobalVariable,
    Module,
    Value,
)
from anyhip.compiler.ir.types import I8, PTR, Type
from anyhip.compiler.ptx.kinds import KINDS
from anyhip.compiler.ptx.syntax import Declaration, PtxError, UnsupportedError
from anyhip.compiler.ptx.terms import Term
from anyhip.compiler.ptx.writer import Cell, Writer

SPACES = {"global": 1, "shared": SHARED_SPACE, "const": CONSTANT_SPACE}
_MAX_BYTES = {"shared": 48 << 10, "const": 64 << 10, "local": 512 << 10, "param": 512 << 10}
_MAX_GLOBAL_BYTES = 1 << 31


class Variable(NamedTuple):
    """Something in memory, or a function."""

    value: Value  # A pointer to it.
    space: str
    size: int = 0
    element_size: int = 1

    def pointer(self, writer: Writer) -> Term:
        return writer.term(self.value).cast("addrspacecast", PTR)


Symbol = Cell | tuple[Cell, ...] | Variable


def element_bytes(declaration: Declaration) -> int:
    if KINDS[declaration.type].bits < 8:
        raise PtxError(f"memory cannot hold a `.{declaration.type}`", declaration.place)
    return KINDS[declaration.type].bits // 8 * declaration.lanes


def storage(declaration: Declaration) -> tuple[Type, int]:
    """The bytes that a variable takes, and their alignment."""
    size = element_bytes(declaration) * math.prod(declaration.dimensions)
    most = _MAX_BYTES.get(declaration.space, _MAX_GLOBAL_BYTES)
    if size > most:
        problem = f"a variable in the `.{declaration.space}` space may take {most} bytes at most"
        raise PtxError(problem, declaration.place)
    return types.array(size, I8), declaration.alignment or element_bytes(declaration)


def add_shared(module: Module, name: str, content: Type, alignment: int) -> GlobalVariable:
    variable = GlobalVariable(name, content, SHARED_SPACE)
    variable.alignment, variable.linkage = alignment, "internal"
    variable.initializer = Constant(content, "undef")
    module.globals[name] = variable
    return variable


def declare_shared(module: Module, name: str, declaration: Declaration) -> Variable:
    content, alignment = storage(declaration)
    variable = add_shared(module, name, content, alignment)
    if declaration.external:  # The launch gives its size.
        variable.linkage, variable.initializer = "", None
    return Variable(variable, "shared", content.size, element_bytes(declaration))


class _Scope:
    def __init__(self) -> None:
        self.declared: dict[str, Declaration] = {}
        self.runs: dict[str, Declaration] = {}  # By the stem of `%r<100>`.
        self.symbols: dict[str, Symbol] = {}  # Each is made at its first use.

    def declaration(self, name: str) -> Declaration | None:
        if name in self.declared:
            return self.declared[name]
        for digits in range(1, min(len(name), 11)):
            stem, number = name[:-digits], name[-digits:]
            if not number.isdigit():
                break
            if stem in self.runs and int(number) < (self.runs[stem].run or 0):
                return self.runs[stem]
        return None


class Scopes:
    """The names that one function sees. `outside` has those of its module."""

    def __init__(self, writer: Writer, outside: dict[str, Variable]) -> None:
        self._writer, self._outside = writer, outside
        self._scopes = [_Scope()]
        self.labels: list[dict[str, Block]] = []
        self.targets: dict[str, tuple[str, ...]] = {}

    def open(self) -> None:
        self._scopes.append(_Scope())

    def close(self) -> None:
        if len(self._scopes) > 1:
            self._scopes.pop()

    def declare(self, declaration: Declaration) -> None:
        if declaration.space in ("global", "const") or declaration.initializer is not None:
            raise UnsupportedError("such a variable must be declared outside the function")
        if declaration.space == "reg" and declaration.dimensions:
            raise PtxError("a register cannot be an array")
        scope = self._scopes[-1]
        (scope.declared if declaration.run is None else scope.runs)[declaration.name] = declaration
        scope.symbols.pop(declaration.name, None)

    def bind(self, name: str, symbol: Symbol) -> None:
        """For the whole function: a parameter, or an operand of inline assembly."""
        self._scopes[0].symbols[name] = symbol

    def find(self, name: str) -> Symbol | None:
        for scope in reversed(self._scopes):
            if name not in scope.symbols and (declaration := scope.declaration(name)):
                scope.symbols[name] = self.make(declaration)
            if name in scope.symbols:
                return scope.symbols[name]
        return self._outside.get(name)

    def make(self, declaration: Declaration) -> Symbol:
        writer = self._writer
        if declaration.space == "reg":
            cells = [Cell(writer, KINDS[declaration.type].type) for _ in range(declaration.lanes)]
            return tuple(cells) if cells[1:] else cells[0]
        if declaration.space == "shared":
            name = f"{declaration.name.lstrip('%')}.ptx.{len(writer.module.globals)}"
            return declare_shared(writer.module, name, declaration)
        content, alignment = storage(declaration)
        slot = writer.prologue.alloca(content)
        slot.alignment = alignment
        return Variable(slot, declaration.space, content.size, element_bytes(declaration))

    def label(self, name: str) -> Block:
        for labels in reversed(self.labels):
            if name in labels:
                return labels[name]
        raise PtxError(f"there is no label `{name}` in reach")
