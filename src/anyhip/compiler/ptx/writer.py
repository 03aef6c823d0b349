"""Writes IR into one function: branches, cells that stand for registers, and primitives."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from anyhip.compiler.frontend.linkage import WARP_PRIMITIVES
from anyhip.compiler.ir import types
from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.model import Block, Global, Instruction, Module, Value, zero
from anyhip.compiler.ir.types import I32, I64, PTR, VOID, Type
from anyhip.compiler.ptx.portable import LIBRARY
from anyhip.compiler.ptx.syntax import PtxError
from anyhip.compiler.ptx.terms import Term

PURE = ["nounwind", "willreturn", "memory(none)"]
_EFFECT = ["nounwind", "convergent"]


class Position(NamedTuple):
    block: Block
    instructions: int
    blocks: int


class Cell:
    """A variable. LLVM turns it into a value again."""

    def __init__(self, writer: Writer, type: Type) -> None:
        self._build, self.type = writer.build, type
        self._slot = writer.prologue.alloca(type)
        writer.prologue.store(zero(type), self._slot)

    def get(self) -> Term:
        return Term(self._build, self._build.load(self.type, self._slot))

    def set(self, term: Term) -> None:
        self._build.store(term.viewed_as(self.type).value, self._slot)


class Writer:
    """The owner puts `prologue`'s instructions at the function's start, and adds `blocks`."""

    def __init__(self, module: Module, warp: int = 32) -> None:
        self.module, self._warp = module, warp
        self.build, self.prologue = Builder(module), Builder(module)
        self.blocks: list[Block] = []

    def term(self, value: Value) -> Term:
        return Term(self.build, value)

    def integer(self, number: int, width: int = 32) -> Term:
        return Term.constant(self.build, types.integer(width), number)

    def cell(self, first: Term) -> Cell:
        cell = Cell(self, first.type)
        cell.set(first)
        return cell

    def address_of(self, item: Global) -> Term:
        return self.term(item).cast("addrspacecast", PTR)

    def position(self) -> Position:
        return Position(self.build.block, len(self.build.block.instructions), len(self.blocks))

    def go_back(self, to: Position) -> None:
        del to.block.instructions[to.instructions :], self.blocks[to.blocks :]
        self.build.block = to.block

    def set_line(self, since: Position, location: str) -> None:
        """Of all that has been written since."""
        added = (i for block in self.blocks[since.blocks :] for i in block.instructions)
        attachments = {"!dbg": location}
        for instruction in [*since.block.instructions[since.instructions :], *added]:
            instruction.attachments = attachments

    def start(self, block: Block) -> None:
        self.blocks.append(block)
        self.build.block = block

    def fall_into(self, block: Block) -> None:
        self.build.jump(block)
        self.start(block)

    def end(self, terminator: Instruction) -> None:
        """What follows is reached only through a label."""
        self.build.add(terminator)
        self.start(Block())

    @contextmanager
    def when(self, condition: Term) -> Iterator[None]:
        taken, after = Block(), Block()
        self.build.branch(condition.value, taken, after)
        self.start(taken)
        yield
        self.fall_into(after)

    @contextmanager
    def until_zero(self, cell: Cell) -> Iterator[None]:
        """A loop that runs at least once."""
        self.fall_into(top := Block())
        yield
        self.build.branch(cell.get().ne(0).value, top, after := Block())
        self.start(after)

    def _call(self, name: str, returns: Type, terms: tuple[Term, ...], traits: list[str]) -> Term:
        is_new = name not in self.module.globals
        call = self.build.call(name, returns, *(term.value for term in terms))
        if is_new:
            self.module.function(name).attributes = list(traits)
        return self.term(call)

    def pure(self, name: str, returns: Type = I32, *arguments: Term) -> Term:
        """Call a function that has no effects."""
        return self._call(name, returns, arguments, PURE)

    def effect(self, name: str, returns: Type = VOID, *arguments: Term) -> Term:
        if self._warp != 32 and (name in WARP_PRIMITIVES or name.startswith(LIBRARY)):
            raise PtxError(f"it counts on warps of 32 lanes, and this build has {self._warp}")
        return self._call(name, returns, arguments, _EFFECT)

    def ordering(self, name: str, returns: Type = VOID, *arguments: Term) -> Term:
        """Call a primitive that orders memory, between fences as in anyhip/primitives.h."""
        self._hold_optimiser()
        result = self.effect(name, returns, *arguments)
        self._hold_optimiser()
        return result

    def _hold_optimiser(self) -> None:
        self.build.add(Instruction("fence", VOID)).suffix = ' syncscope("singlethread") seq_cst'

    def lane(self) -> Term:
        return self.pure("__anyhip_lane")

    def ballot(self, mask: Term, predicate: Term) -> Term:
        return self.effect("__anyhip_ballot", I32, mask, predicate.to(32))

    def shuffle(self, value: Term, source: Term, mask: Term | None = None) -> Term:
        mask = self.integer(-1) if mask is None else mask
        return self.effect("__anyhip_shuffle", I32, mask, value, source)

    def from_shared(self, address: Term) -> Term:
        """An address in the shared space counts from the start of the block's shared memory.
        Compilers let one dip below 0 on its way to an access."""
        return self.pure("__anyhip_shared", PTR).offset(address.bits.to(32).with_sign(True))

    def to_shared(self, pointer: Term) -> Term:
        return pointer.viewed_as(I64) - self.pure("__anyhip_shared", PTR).bits
