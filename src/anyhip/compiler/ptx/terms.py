"""IR values with Python's operators, so that an instruction's meaning reads as a formula."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence

from anyhip.compiler.ir import types
from anyhip.compiler.ir.builder import Builder
from anyhip.compiler.ir.model import FALSE, Constant, Instruction, Value
from anyhip.compiler.ir.types import DOUBLE, PTR, Type

_FLOAT_OPERATIONS = {"add": "fadd", "sub": "fsub", "mul": "fmul"}


def float_bits(number: float, size: int) -> int:
    """The nearest float of 32 or 64 bits."""
    try:
        return int.from_bytes(struct.pack(">f" if size == 32 else ">d", number))
    except OverflowError:
        return 0xFF800000 if number < 0 else 0x7F800000


def _width(type: Type) -> int:
    return type.bits or 8 * type.size


def _operator(op: str, *, swapped: bool = False) -> Callable[[Term, Term | float], Term]:
    def apply(self: Term, other: Term | float) -> Term:
        left, right = (self.like(other), self) if swapped else (self, self.like(other))
        name = _FLOAT_OPERATIONS[op] if self.is_float else op
        return self.with_value(self.build.binary(name, left.value, right.value))

    return apply


def _relation(name: str) -> Callable[[Term, Term | float], Term]:
    def apply(self: Term, other: Term | float) -> Term:
        if self.is_float:
            return self.compare("une" if name == "ne" else "o" + name, other)
        sign = "" if name in ("eq", "ne") else "s" if self.signed else "u"
        return self.compare(sign + name, other)

    return apply


class Term:
    """A Python number among the operands takes the other's type. A result has the sign of the
    left operand. The count of a shift must be less than the width."""

    __slots__ = ("build", "signed", "value")

    def __init__(self, build: Builder, value: Value, signed: bool = False) -> None:
        self.build, self.value, self.signed = build, value, signed

    @staticmethod
    def constant(build: Builder, type: Type, number: float, signed: bool = False) -> Term:
        if type.kind == "float":
            bits = Term.constant(build, types.integer(type.bits), float_bits(number, type.bits))
            return bits.viewed_as(type)
        half = 1 << type.bits - 1
        return Term(build, Constant(type, (int(number) + half) % (2 * half) - half), signed)

    @property
    def type(self) -> Type:
        return self.value.type

    @property
    def width(self) -> int:
        return _width(self.type)

    @property
    def is_float(self) -> bool:
        return self.type.kind == "float"

    def with_value(self, value: Value) -> Term:
        return Term(self.build, value, self.signed)

    def like(self, other: Term | float) -> Term:
        if isinstance(other, Term):
            return other
        return Term.constant(self.build, self.type, other, self.signed)

    __add__, __radd__ = _operator("add"), _operator("add")
    __sub__, __rsub__ = _operator("sub"), _operator("sub", swapped=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul")
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__, __rlshift__ = _operator("shl"), _operator("shl", swapped=True)
    __lt__, __le__ = _relation("lt"), _relation("le")
    __gt__, __ge__ = _relation("gt"), _relation("ge")
    eq, ne = _relation("eq"), _relation("ne")

    def __rshift__(self, count: Term | int) -> Term:
        return self.binary("ashr" if self.signed else "lshr", count)

    def __invert__(self) -> Term:
        return self ^ -1

    def __neg__(self) -> Term:
        if self.is_float:
            return self.with_value(self.build.add(Instruction("fneg", self.type, [self.value])))
        return 0 - self

    def __abs__(self) -> Term:
        return self.call("fabs") if self.is_float else self.call("abs", Term(self.build, FALSE))

    def __bool__(self) -> bool:
        raise TypeError("a term has no value until the kernel runs")

    def binary(self, op: str, other: Term | float, *flags: str) -> Term:
        return self.with_value(self.build.binary(op, self.value, self.like(other).value, *flags))

    def compare(self, predicate: str, other: Term | float) -> Term:
        return Term(self.build, self.build.compare(predicate, self.value, self.like(other).value))

    def call(self, intrinsic: str, *others: Term | float) -> Term:
        values = [self.like(other).value for other in others]
        return self.with_value(self.build.call(f"llvm.{intrinsic}", self.type, self.value, *values))

    def cast(self, op: str, type: Type) -> Term:
        return self.with_value(self.build.cast(op, self.value, type))

    def choose(self, chosen: Term | float, other: Term | float) -> Term:
        """Of a condition. At least one choice is a term."""
        model = chosen if isinstance(chosen, Term) else other
        assert isinstance(model, Term)
        values = model.like(chosen).value, model.like(other).value
        return model.with_value(self.build.select(self.value, *values))

    def min(self, other: Term | int) -> Term:
        return self.call("smin" if self.signed else "umin", other)

    def max(self, other: Term | int) -> Term:
        return self.call("smax" if self.signed else "umax", other)

    def with_sign(self, signed: bool) -> Term:
        return Term(self.build, self.value, signed)

    def to(self, width: int) -> Term:
        """An integer cut down, or extended as its sign says."""
        return self.with_value(self.build.resize(self.value, types.integer(width), self.signed))

    def clamped(self, width: int, signed: bool) -> Term:
        """An integer, held to the range of another type."""
        least, most = (-(1 << width - 1) if signed else 0), (1 << width - signed) - 1
        fits = most >= (1 << self.width - self.signed) - 1
        result = self if fits else self.min(most)
        return result.max(least) if self.signed and least > -(1 << self.width - 1) else result

    @property
    def bits(self) -> Term:
        """Anything, as an unsigned integer."""
        op = "ptrtoint" if self.type.kind == "pointer" else "bitcast"
        return Term(self.build, self.build.cast(op, self.value, types.integer(self.width)))

    def viewed_as(self, type: Type) -> Term:
        """The same bits, cut down or padded with zeros, as another type."""
        if type == self.type:
            return self
        bits = self.bits.to(_width(type))
        return bits.cast("inttoptr" if type == PTR else "bitcast", type)

    def field(self, start: Term | int, width: int, signed: bool = False) -> Term:
        return (self.bits >> start).to(width).with_sign(signed)

    def split(self, width: int, signed: bool = False) -> list[Term]:
        """Its fields, the lowest first."""
        return [self.field(start, width, signed) for start in range(0, self.width, width)]

    def leading_zeros(self) -> Term:
        return self.call("ctlz", Term(self.build, FALSE))

    def trailing_zeros(self) -> Term:
        return self.call("cttz", Term(self.build, FALSE))

    def shifted(self, count: Term, *, left: bool) -> Term:
        """By an unsigned 32-bit count of any size."""
        most = count.min(self.width - 1).to(self.width)
        if self.signed and not left:
            return self >> most
        return (count < self.width).choose(self << most if left else self >> most, 0)

    def offset(self, count: Term | int) -> Term:
        """A pointer, moved by bytes."""
        amount = count.to(64).value if isinstance(count, Term) else count
        return self.with_value(self.build.offset(self.value, amount))

    def as_float(self, type: Type = DOUBLE) -> Term:
        """The nearest float or double to a number."""
        if not self.is_float:
            return self.cast("sitofp" if self.signed else "uitofp", type)
        return self.cast("fpext" if type.bits > self.width else "fptrunc", type)


def join(fields: Sequence[Term]) -> Term:
    """The bits of all, the first lowest."""
    parts = [field.bits for field in fields]
    width, start = sum(part.width for part in parts), parts[0].width
    result = parts[0].to(width)
    for part in parts[1:]:
        result |= part.to(width) << start
        start += part.width
    return result
