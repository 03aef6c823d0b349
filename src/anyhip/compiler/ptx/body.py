"""Translates the statements of one function."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from anyhip.compiler.ir.model import Block, Function, Module
from anyhip.compiler.ir.types import I1
from anyhip.compiler.ptx import instructions
from anyhip.compiler.ptx.kinds import PRED
from anyhip.compiler.ptx.scopes import Scopes, Variable
from anyhip.compiler.ptx.step import Step
from anyhip.compiler.ptx.syntax import (
    Close,
    Code,
    Declaration,
    Label,
    Open,
    Operation,
    Place,
    PtxError,
    Statement,
    Targets,
)
from anyhip.compiler.ptx.writer import Cell, Writer


class Body(Writer):
    """Registers and the carry last from one piece of code to the next, and labels do not."""

    def __init__(
        self, module: Module, function: Function, outside: dict[str, Variable], warp: int = 32
    ) -> None:
        super().__init__(module, warp)
        self.function, self.scopes = function, Scopes(self, outside)
        self.way_out: Block | None = None  # Where `ret` goes. Inline assembly has none.
        self.is_volatile = False  # The code is in an `asm volatile`.

    @cached_property
    def carry(self) -> Cell:
        return Cell(self, I1)

    def run(self, code: Code, location: Callable[[Place], str]) -> None:
        """`location` gives the debug information for a statement, if there is any."""
        self.scopes.labels = [{name: Block() for name in code.labels}]
        placed = set[Block]()
        for statement in code.statements:
            start = self.position()
            try:
                self._statement(statement, placed)
            except PtxError as error:
                error.place = error.place or statement.place
                raise
            if isinstance(statement, Operation) and (line := location(statement.place)):
                self.set_line(start, line)

    def _statement(self, statement: Statement, placed: set[Block]) -> None:
        scopes = self.scopes
        match statement:
            case Operation():
                self._operation(statement)
            case Declaration():
                scopes.declare(statement)
            case Label():
                if (block := scopes.label(statement.name)) in placed:
                    raise PtxError(f"the label `{statement.name}` is defined twice")
                placed.add(block)
                self.fall_into(block)
            case Targets():
                scopes.targets[statement.name] = statement.labels
            case Open():
                scopes.open()
                scopes.labels.append({name: Block() for name in statement.labels})
            case Close():
                scopes.close()
                del scopes.labels[max(len(scopes.labels) - 1, 1) :]

    def _operation(self, operation: Operation) -> None:
        meaning, step = instructions.find(operation.name), Step(self, operation)
        step.refuse_newer()
        if operation.guard is None:
            meaning(step)
        else:
            with self.when(step.read(operation.guard, PRED)):
                meaning(step)
        step.finish()
