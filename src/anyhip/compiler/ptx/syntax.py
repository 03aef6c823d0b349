"""The tree that the parser makes of PTX text."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple


class Place(NamedTuple):
    """A stretch of the text."""

    text: str
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.text.count("\n", 0, self.start) + 1

    @property
    def quote(self) -> str:
        words = " ".join(self.text[self.start : min(self.end, self.start + 400)].split())
        return words if len(words) <= 100 else words[:97] + "..."


class PtxError(Exception):
    """A fault of the text. Whoever knows the statement in hand fills in `place`."""

    def __init__(self, problem: str, place: Place | None = None) -> None:
        super().__init__(problem)
        self.problem, self.place = problem, place


class UnsupportedError(PtxError):
    """Text that may well be right for some GPU, but that the CPU cannot run."""


class NewerError(UnsupportedError):
    def __init__(self, what: str, place: Place | None = None) -> None:
        super().__init__(f"{what} needs a GPU newer than sm_80, which is what the CPU is", place)


class Name(NamedTuple):
    text: str
    selector: str = ""  # The `x` of `%tid.x`, or the `b2` of a video operand.
    sign: str = ""  # "!" or "-".


class Number(NamedTuple):
    value: int | float
    single_bits: int | None = None  # Of a literal such as `0f3F800000`.


class Offset(NamedTuple):
    """`name + amount`. As `name[amount]`, it counts elements and not bytes."""

    name: str
    amount: int
    in_elements: bool = False


class Generic(NamedTuple):
    """`generic(name) + amount`, in an initializer."""

    target: Offset


class Byte(NamedTuple):
    """`0xFF00(address)`, in an initializer: the byte of the address that the mask picks."""

    mask: int
    address: Operand


class Address(NamedTuple):
    """`[target]`."""

    target: Operand


class Group(NamedTuple):
    """Operands in braces, in parentheses, in square brackets, or with a bar between them."""

    bracket: str
    items: tuple[Operand, ...]


Operand = Name | Number | Offset | Generic | Byte | Address | Group


class Operation(NamedTuple):
    place: Place
    guard: Name | None
    name: str
    modifiers: tuple[str, ...]
    operands: tuple[Operand, ...]


class Declaration(NamedTuple):
    place: Place
    space: str
    type: str
    name: str
    lanes: int = 1  # Of a vector.
    alignment: int = 0
    run: int | None = None  # `%r<run>` declares that many names.
    dimensions: tuple[int, ...] = ()  # 0 stands for an open one.
    initializer: Operand | None = None
    external: bool = False


class Label(NamedTuple):
    place: Place
    name: str


class Targets(NamedTuple):
    """The list of labels that `brx.idx` chooses from."""

    place: Place
    name: str
    labels: tuple[str, ...]


class Open(NamedTuple):
    """An opening brace, with the labels that lie directly within it."""

    place: Place
    labels: list[str]


class Close(NamedTuple):
    place: Place


Statement = Operation | Declaration | Label | Targets | Open | Close


@dataclass
class Code:
    """Statements in a flat list: inline assembly may open a brace that a later piece closes."""

    statements: list[Statement] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # Those outside all braces.


class Routine(NamedTuple):
    """An `.entry` or a `.func`."""

    place: Place
    name: str
    is_kernel: bool
    results: tuple[Declaration, ...]
    parameters: tuple[Declaration, ...]
    max_threads: int
    code: Code | None


@dataclass
class Unit:
    """A whole module."""

    target: str = ""
    variables: list[Declaration] = field(default_factory=list)
    routines: list[Routine] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)
