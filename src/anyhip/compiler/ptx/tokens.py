"""Cuts PTX into tokens, and reads operands and the constant expressions within them."""

from __future__ import annotations

import math
import operator
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from anyhip.compiler.ptx.syntax import (
    Address,
    Byte,
    Generic,
    Group,
    Name,
    Number,
    Offset,
    Operand,
    Place,
    PtxError,
)

MAX_DEPTH = 64

_TOKEN = re.compile(
    r"""\s+ | //[^\n]* | /\*.*?(?:\*/|\Z) | ^\#[ ]*(?:line|\d)[^\n]*
    | ( "[^"\n]*"
      | (?:\d+\.\d*|\.\d+(?![a-df-z_\d])|\d+(?=[eE]))(?:[eE][-+]?\d+)?
      | \.[\w$]+(?:::\w+)* | %?[\w$]+ | << | >> | [<>=!]= | && | \|\| | . )""",
    re.VERBOSE | re.DOTALL | re.MULTILINE | re.ASCII,
)
_NAME = re.compile(r"[A-Za-z_$][\w$]*|%[\w$]+", re.ASCII)
_INTEGER = re.compile(r"(0[xX][\da-fA-F]{1,16}|0[bB][01]{1,64}|0[0-7]{0,22}|[1-9]\d{0,19})(U?)")
_EXACT_FLOAT = re.compile(r"0(?:[fF]([\da-fA-F]{8})|[dD]([\da-fA-F]{16}))")
_DECIMAL = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_LEVELS = ["||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %"]
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}
_ARITHMETIC: dict[str, Callable[..., int | float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
_RELATIONS: dict[str, Callable[..., bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "&&": lambda left, right: bool(left and right),
    "||": lambda left, right: bool(left or right),
}
_BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor, "%": operator.mod}
_CLOSING = {"{": "}", "(": ")", "[": "]"}


class _Unsigned(int):
    """A constant of type `.u64`. A plain `int` is an `.s64`."""


def _wrap(value: int | float, unsigned: bool) -> int | float:
    if isinstance(value, float):
        return value
    return _Unsigned(value % 2**64) if unsigned else (value + 2**63) % 2**64 - 2**63


class Tokens:
    def __init__(self, text: str) -> None:
        self.text, self.at, self._depth = text, 0, 0
        self._words, self._starts = list[str](), list[int]()
        for match in _TOKEN.finditer(text):
            if word := match[1]:
                self._words.append(word)
                self._starts.append(match.start())
        self._words += ["", ""]  # The end, and one to look ahead to.
        self._starts += [len(text)] * 2

    @property
    def next(self) -> str:
        return self._words[self.at]

    @property
    def after_next(self) -> str:
        return self._words[self.at + 1]

    def place(self, first: int) -> Place:
        """From a token up to the last one that was taken."""
        last = max(self.at - 1, first)
        return Place(self.text, self._starts[first], self._starts[last] + len(self._words[last]))

    def error(self, problem: str) -> PtxError:
        """At the line of the next token."""
        here = min(self._starts[self.at], max(len(self.text.rstrip()) - 1, 0))
        start, end = self.text.rfind("\n", 0, here) + 1, self.text.find("\n", here)
        place = Place(self.text, max(start, here - 60), end if end >= 0 else len(self.text))
        return PtxError(problem, place)

    def wanted(self, what: str) -> PtxError:
        found = f"`{self.next[:40]}`" if self.next else "the end of the text"
        return self.error(f"expected {what}, and found {found}")

    def take(self) -> str:
        if not self.next:
            raise self.wanted("more")
        self.at += 1
        return self._words[self.at - 1]

    def accept(self, word: str) -> bool:
        found = self._words[self.at] == word
        self.at += found
        return found

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise self.wanted(f"`{word}`")

    def skip_line(self) -> None:
        end = self.text.find("\n", self._starts[self.at])
        while self.next and not 0 <= end < self._starts[self.at]:
            self.at += 1

    def at_name(self) -> bool:
        return _NAME.fullmatch(self.next) is not None and self.next != "WARP_SZ"

    def name(self) -> str:
        if not self.at_name():
            raise self.wanted("a name")
        return self.take()

    def modifiers(self) -> list[str]:
        found = []
        while self.next.startswith(".") and not _DECIMAL.fullmatch(self.next):
            found.append(self.take()[1:])
        return found

    def separated(self, closing: str) -> Iterator[None]:
        """Stops at each item of a list, and takes the commas and the closing token."""
        if not self.accept(closing):
            yield
            while self.accept(","):
                yield
            self.expect(closing)

    @contextmanager
    def _nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self.error(f"an operand is nested more than {MAX_DEPTH} levels deep")
        yield
        self._depth -= 1

    def operand(self, *, lists: bool = False) -> Operand:
        """With `lists`, parentheses hold a call's arguments and not an expression."""
        bracket = self.next
        if bracket in ("{", "[") or (lists and bracket == "("):
            self.take()
            with self._nested():
                items = tuple(self.operand() for _ in self.separated(_CLOSING[bracket]))
            operand = (
                Address(*items) if bracket == "[" and len(items) == 1 else Group(bracket, items)
            )
        elif bracket in ("!", "-") and _NAME.fullmatch(self.after_next):
            sign = self.take()
            if not self.at_name():
                self.at -= 1
                return self.number()
            return Name(self.take(), ".".join(self.modifiers()), sign)
        elif self.at_name():
            return self._named()
        elif self.after_next == "(" and _INTEGER.fullmatch(bracket):
            mask = int(self._literal())
            self.take()
            with self._nested():
                address = self.operand()
            self.expect(")")
            return Byte(mask, address)
        else:
            return self.number()
        return Group("|", (operand, Name(self.name()))) if self.accept("|") else operand

    def _named(self) -> Operand:
        name = self.take()
        if name == "generic" and self.accept("("):
            name = self.name()
            self.expect(")")
            return Generic(Offset(name, self.integer() if self.next in ("+", "-") else 0))
        if self.next in ("+", "-"):
            return Offset(name, self.integer())
        if self.accept("["):
            index = self.integer()
            self.expect("]")
            return Offset(name, index, in_elements=True)
        found = Name(name, ".".join(self.modifiers()))
        return Group("|", (found, Name(self.name()))) if self.accept("|") else found

    def integer(self, *, plain: bool = False) -> int:
        """A `plain` one is a literal, and no expression."""
        value = self._literal() if plain else self._expression()
        if isinstance(value, float):
            raise self.error("expected an integer")
        return int(value)

    def number(self) -> Number:
        first, exact = self.at, _EXACT_FLOAT.fullmatch(self.next)
        value = self._expression()
        return Number(
            value, int(exact[1], 16) if exact and exact[1] and self.at == first + 1 else None
        )

    def _expression(self) -> int | float:
        value = self._binary(0)
        if not self.accept("?"):
            return value
        with self._nested():
            chosen = self._expression()
            self.expect(":")
            other = self._expression()
        return chosen if value else other

    def _binary(self, lowest: int) -> int | float:
        left = self._unary()
        while (level := _PRECEDENCE.get(self.next, -1)) >= lowest:
            sign = self.take()
            with self._nested():
                left = self._apply(sign, left, self._binary(level + 1))
        return left

    def _apply(self, sign: str, left: int | float, right: int | float) -> int | float:
        if sign in ("<<", ">>"):
            unsigned = isinstance(left, _Unsigned)
        else:
            unsigned = sign == "%" or _Unsigned in (type(left), type(right))
            left, right = _wrap(left, unsigned), _wrap(right, unsigned)
        if sign in _RELATIONS:
            return int(_RELATIONS[sign](left, right))
        if sign in _ARITHMETIC:
            return _wrap(_ARITHMETIC[sign](left, right), unsigned)
        if sign in "/%" and not right:
            raise self.error("a constant is divided by zero")
        if isinstance(left, float) or isinstance(right, float):
            if sign != "/":
                raise self.error(f"`{sign}` needs integers")
            return left / right
        if sign == "/":
            return _wrap(abs(left) // abs(right) * int(math.copysign(1, left * right)), unsigned)
        if sign in _BITWISE:
            return _wrap(_BITWISE[sign](left, right), unsigned)
        count = min(right % 2**32, 64)
        return _wrap(left << count if sign == "<<" else left >> count, unsigned)

    def _unary(self) -> int | float:
        if self.next not in ("+", "-", "!", "~", "("):
            return self._literal()
        sign = self.take()
        if sign == "(" and self.next in (".s64", ".u64"):
            sign = self.take()
            self.expect(")")
        with self._nested():
            value = self._expression() if sign == "(" else self._unary()
        if sign == "(":
            self.expect(")")
        if sign in "(+":
            return value
        if sign == "-":
            return _wrap(-value, isinstance(value, _Unsigned))
        if isinstance(value, float):
            raise self.error(f"`{sign}` needs an integer")
        if sign == "!":
            return int(not value)
        return _wrap(~value if sign == "~" else value, sign != ".s64")

    def _literal(self) -> int | float:
        word = self.next
        value: int | float
        if found := _INTEGER.fullmatch(word):
            digits = found[1]
            value = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
            value = _wrap(value, bool(found[2]) or value >= 2**63)
        elif found := _EXACT_FLOAT.fullmatch(word):
            (value,) = struct.unpack(">f" if found[1] else ">d", bytes.fromhex(word[2:]))
        elif _DECIMAL.fullmatch(word) and not word.isdigit():
            value = float(word)
        elif word == "WARP_SZ":
            value = 32
        else:
            raise self.wanted("a number or a name")
        self.at += 1
        return value
