"""Corrects how LLVM writes stores and copies in PTX."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from anyhip.compiler.ir import types
from anyhip.compiler.ir.builder import Builder, rewrite
from anyhip.compiler.ir.model import (
    Function,
    GlobalVariable,
    Instruction,
    Module,
    Value,
    integer_of,
    poison,
    zero,
)
from anyhip.compiler.ir.types import I32, VOID

_WIDEST, _MAX_EXPANDED = 16, 128  # Bytes.
_WORDS = types.vector(4, I32)
# Operations whose result is a multiple of whatever all their operands are multiples of.
_KEEPING = {"add", "sub", "or", "xor", "sext", "zext", "addrspacecast", "urem", "srem"}
_STORE = re.compile(
    rb"// begin inline asm.*?// end inline asm"
    rb"|^(\t(?:@!?%p\d+ )?st(?:\.[\w:]+)*\.[bus](8|16|32)\s+\[[^]]*\], )([^;]*);",
    re.DOTALL | re.MULTILINE,
)
_REGISTER = re.compile(rb"%(rs|r|rd)\d+")
_REGISTER_BITS = {b"rs": 16, b"r": 32, b"rd": 64}


def copy_in_vectors(module: Module, function: Function) -> None:
    """LLVM would copy a `float4` 8 bytes at a time, which takes twice the accesses."""
    if not function.unparsed or "@llvm.mem" in function.unparsed:
        rewrite(module, function, _expand)


def _expand(build: Builder, call: Instruction) -> Value | None:
    is_copy = call.callee.startswith("llvm.memcpy.")
    if not (is_copy or call.callee.startswith("llvm.memset.")):
        return None
    target, source, size, is_volatile = call.arguments
    length = integer_of(size) or 0
    is_plain = not integer_of(is_volatile) and (is_copy or integer_of(source) == 0)
    if not (is_plain and 0 < length <= _MAX_EXPANDED and not length % _WIDEST):
        return None
    if not all(_is_aligned(call, index) for index in range(1 + is_copy)):
        return None
    offsets = range(0, length, _WIDEST)
    values = [
        build.load(_WORDS, build.offset(source, at)) if is_copy else zero(_WORDS) for at in offsets
    ]
    for value, at in zip(values, offsets, strict=True):
        build.store(value, build.offset(target, at))
    return poison(VOID)


def _is_aligned(call: Instruction, index: int) -> bool:
    """For `*(float4 *)&tile[i]` clang states only the alignment of the array's elements."""
    stated = (int(word[6:]) for word in call.attributes[index] if word.startswith("align "))
    return max(next(stated, 1), _factor(call.operands[index])) >= _WIDEST


def _factor(value: Value, depth: int = 10) -> int:
    """A power of two, up to the widest access, that an address or an index is a multiple of."""
    if (number := integer_of(value)) is not None:
        return math.gcd(number, _WIDEST)
    if isinstance(value, GlobalVariable):
        return math.gcd(value.alignment, _WIDEST)
    if not isinstance(value, Instruction) or not depth:
        return 1
    if value.op == "phi":  # A counter that only has multiples added to it.
        return min(_factor(_step(value, each), depth // 2) for each in value.operands)
    if value.op not in _KEEPING and value.op not in ("mul", "shl", "and", "getelementptr"):
        return 1
    factors = [_factor(operand, depth - 1) for operand in value.operands]
    if value.op == "getelementptr":
        return math.gcd(factors[0], *_strides(value, factors[1:]))
    if value.op == "shl":
        factors[1] = 1 << min(max(integer_of(value.operands[1]) or 0, 0), _WIDEST)
    if value.op in ("mul", "shl"):
        return math.gcd(math.prod(factors), _WIDEST)
    return max(factors) if value.op == "and" else min(factors)


def _step(phi: Instruction, incoming: Value) -> Value:
    if isinstance(incoming, Instruction) and incoming.op == "add" and incoming.operands[0] is phi:
        return incoming.operands[1]
    return incoming


def _strides(element: Instruction, factors: list[int]) -> Iterator[int]:
    """What each index of a `getelementptr` adds is a multiple of one of these."""
    type = element.source
    yield factors[0] * type.size
    for index, factor in zip(element.operands[2:], factors[1:], strict=True):
        field = integer_of(index) or 0
        yield type.offsets[field] if type.kind == "struct" else factor * type.element.size
        type = type.member(field)


def cut_registers(ptx: bytes) -> bytes:
    """To store the low bits of a register, LLVM names all of it. If it holds a float, NVIDIA's
    assembler then stores that number as an integer. So each is cut down first, at no cost."""
    return _STORE.sub(_cut, ptx)


def _cut(store: re.Match[bytes]) -> bytes:
    if not store[1]:  # The user's own assembly.
        return store[0]
    bits, before = int(store[2]), list[bytes]()

    def cut(register: re.Match[bytes]) -> bytes:
        held, name = _REGISTER_BITS[register[1]], b"%%low%d" % len(before)
        if held <= bits:
            return register[0]
        before.append(
            b".reg .b%d %s; cvt.u%d.u%d %s, %s;" % (bits, name, bits, held, name, register[0])
        )
        return name

    values = _REGISTER.sub(cut, store[3])
    return b"\t{ %s\n%s%s; }" % (b" ".join(before), store[1], values) if before else store[0]
