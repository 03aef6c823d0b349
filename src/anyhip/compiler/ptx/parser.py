"""Reads PTX's statements and directives."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from anyhip.compiler.ptx.kinds import KINDS
from anyhip.compiler.ptx.syntax import (
    Close,
    Code,
    Declaration,
    Label,
    Name,
    NewerError,
    Open,
    Operation,
    PtxError,
    Routine,
    Statement,
    Targets,
    Unit,
    UnsupportedError,
)
from anyhip.compiler.ptx.tokens import MAX_DEPTH, Tokens

_SPACES = (".reg", ".param", ".local", ".shared", ".global", ".const")
_LINKAGES = (".visible", ".extern", ".weak", ".common")
_TUNING = (".minnctapersm", ".maxnctapersm", ".maxnreg", ".abi_preserve", ".abi_preserve_control")
_HANDLES = (".texref", ".samplerref", ".surfref", ".tex")


def parse_inline(text: str) -> Code:
    """One `asm` statement, whose braces need not match."""
    return _Parser(text).code(is_body=False)


def parse_module(text: str) -> Unit:
    return _Parser(text).unit()


class _Parser(Tokens):
    def unit(self) -> Unit:
        unit = Unit()
        self.expect(".version")
        self.number()
        address_size = 64  # Before PTX 2.3 it was the host's, and not written.
        while self.next:
            first = self.at
            if self.accept(".target"):
                unit.target = self.name()
                while self.accept(","):
                    self.name()
            elif self.accept(".address_size"):
                address_size = self.integer(plain=True)
            elif self.accept(".alias"):
                alias = self.name()
                self.expect(",")
                unit.aliases[alias] = self.name()
                self.expect(";")
            elif not self.skip_annotation():
                external = self.next == ".extern"
                while self.next in _LINKAGES:
                    self.take()
                if self.next in (".entry", ".func"):
                    unit.routines.append(self.routine(first))
                else:
                    unit.variables += self.declarations(first, external)
        if not re.fullmatch(r"(sm|compute)_\d{2,3}[af]?", unit.target):
            raise PtxError("it needs a `.target`, such as sm_80")
        if address_size != 64:
            raise PtxError("it needs `.address_size 64`")
        return unit

    def skip_annotation(self) -> bool:
        """What is there only for debuggers and optimisers."""
        if self.next == ".file":
            self.skip_line()
        elif self.accept(".loc"):
            for _ in "file", "line", "column":
                self.integer(plain=True)
            if self.next == ",":
                self.skip_line()
        elif self.next in (".pragma", ".section"):
            end = ";" if self.take() == ".pragma" else "}"
            while self.take() != end:
                pass
        else:
            return self.accept(";")
        return True

    def routine(self, first: int) -> Routine:
        is_kernel = self.take() == ".entry"
        if self.accept(".attribute"):
            self.attribute()
        results = () if is_kernel else self.parameters()
        name = self.name()
        place, parameters, max_threads = self.place(first), self.parameters(), 0
        while self.next not in ("{", ";"):
            if self.next in (".maxntid", ".reqntid", *_TUNING):
                directive, numbers = self.take(), [self.integer(plain=True)]
                while self.accept(","):
                    numbers.append(self.integer(plain=True))
                max_threads = math.prod(numbers[:3]) if "ntid" in directive else max_threads
            elif "cluster" in self.next:
                raise NewerError("a cluster", self.place(self.at))
            elif not (self.accept(".noreturn") or self.skip_annotation()):
                raise self.wanted("`{` or `;`")
        code = self.code(is_body=True) if self.take() == "{" else None
        return Routine(place, name, is_kernel, results, parameters, max_threads, code)

    def parameters(self) -> tuple[Declaration, ...]:
        if not self.accept("("):
            return ()
        return tuple(self.declarator(self.at, self.head()) for _ in self.separated(")"))

    def code(self, is_body: bool) -> Code:
        """A body ends at the brace that closes it, and inline assembly with its text."""
        code = Code()
        labels = [code.labels]
        while is_body or self.next:
            first = self.at
            if self.accept("{"):
                if len(labels) > MAX_DEPTH:
                    raise self.error(f"braces are nested more than {MAX_DEPTH} levels deep")
                labels.append([])
                code.statements.append(Open(self.place(first), labels[-1]))
            elif self.accept("}"):
                if len(labels) > 1:
                    labels.pop()
                elif is_body:
                    break
                code.statements.append(Close(self.place(first)))
            elif not self.skip_annotation():
                for statement in self.statements(first):
                    code.statements.append(statement)
                    if isinstance(statement, Label):
                        labels[-1].append(statement.name)
        return code

    def statements(self, first: int) -> Iterator[Statement]:
        if self.next.startswith("."):
            yield from self.declarations(first, self.accept(".extern"))
        elif self.after_next != ":":
            yield self.operation(first)
        else:
            name = self.name()
            self.take()
            if self.accept(".branchtargets"):
                labels = tuple(self.name() for _ in self.separated(";"))
                yield Targets(self.place(first), name, labels)
            elif self.next in (".callprototype", ".calltargets"):
                while self.take() != ";":  # A call's own arguments say as much.
                    pass
            else:
                yield Label(self.place(first), name)

    def operation(self, first: int) -> Operation:
        guard = None
        if self.accept("@"):
            sign = "!" * self.accept("!")
            guard = Name(self.name(), sign=sign)
        if not self.at_name():
            raise self.wanted("an instruction")
        name, modifiers = self.take(), tuple(self.modifiers())
        operands = tuple(self.operand(lists=name == "call") for _ in self.separated(";"))
        return Operation(self.place(first), guard, name, modifiers, operands)

    def declarations(self, first: int, external: bool) -> Iterator[Declaration]:
        head = self.head()._replace(external=external)
        for _ in self.separated(";"):
            declaration = self.declarator(first, head)
            if self.accept("="):
                declaration = declaration._replace(initializer=self.operand())
            yield declaration

    def head(self) -> Declaration:
        """All of a declaration that comes before the names."""
        first = self.at
        if self.next not in (*_SPACES, *_HANDLES):
            raise self.wanted("a declaration")
        head, is_pointer = Declaration(self.place(first), self.take()[1:], "", ""), False
        while self.next.startswith("."):
            if self.next in _HANDLES or head.space == "tex":
                raise UnsupportedError("PTX's textures are not supported", self.place(first))
            if self.accept(".align"):
                alignment = self.integer(plain=True)
                if alignment.bit_count() != 1 or not 0 < alignment <= 1 << 16:
                    raise self.error("an alignment must be a power of two, up to 65536")
                head = head if is_pointer else head._replace(alignment=alignment)
            elif self.accept(".attribute"):
                self.attribute()  # The host can reach any variable, as it can a `.managed` one.
            elif self.next in (".v2", ".v4"):
                head = head._replace(lanes=int(self.take()[2:]))
            elif self.next[1:] in KINDS and not head.type:
                head = head._replace(type=self.take()[1:])
            elif self.next == ".ptr" or (is_pointer and self.next in _SPACES):
                is_pointer = bool(self.take())  # What follows describes what it points to.
            else:
                raise self.wanted("a type or a name")
        if not head.type:
            raise self.wanted("a type")
        return head

    def attribute(self) -> None:
        self.expect("(")
        depth = 1
        while depth:
            depth += {"(": 1, ")": -1}.get(self.take(), 0)

    def declarator(self, first: int, head: Declaration) -> Declaration:
        name, run, dimensions = self.name(), None, list[int]()
        if self.accept("<"):
            run = self.integer(plain=True)
            self.expect(">")
        while self.accept("["):
            dimensions.append(0 if self.next == "]" else self.integer())
            if dimensions[-1] < 0 or len(dimensions) > MAX_DEPTH:
                raise self.error("an array cannot have this shape")
            self.expect("]")
        place = self.place(first)
        return head._replace(place=place, name=name, run=run, dimensions=tuple(dimensions))
