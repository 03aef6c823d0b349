"""Corrects how LLVM writes stores and copies in PTX."""

from __future__ import annotations

import re

from anyhip.compiler.ir import types
from anyhip.compiler.ir.builder import Builder, rewrite
from anyhip.compiler.ir.model import Function, Instruction, Module, Value, integer_of, poison, zero
from anyhip.compiler.ir.types import I32, VOID

_WIDEST = types.vector(4, I32)
_MAX_EXPANDED = 128  # Bytes.
_ALIGNED_COPY = re.compile(r"@llvm\.mem(?:cpy|set)[^\n]* align (?:16|32|64|128|256) ")
_STORE = re.compile(
    rb"// begin inline asm.*?// end inline asm"
    rb"|^(\t(?:@!?%p\d+ )?st(?:\.[\w:]+)*\.[bus](8|16|32)\s+\[[^]]*\], )([^;]*);",
    re.DOTALL | re.MULTILINE,
)
_REGISTER = re.compile(rb"%(rs|r|rd)\d+")
_REGISTER_BITS = {b"rs": 16, b"r": 32, b"rd": 64}


def copy_in_vectors(module: Module, function: Function) -> None:
    """LLVM would copy a `float4` 8 bytes at a time, which takes twice the accesses."""
    if not function.unparsed or _ALIGNED_COPY.search(function.unparsed):
        rewrite(module, function, _expand)


def _expand(build: Builder, call: Instruction) -> Value | None:
    is_copy = call.callee.startswith("llvm.memcpy.")
    if not (is_copy or call.callee.startswith("llvm.memset.")):
        return None
    target, source, size, is_volatile = call.arguments
    length = integer_of(size) or 0
    stated = [
        w for words in call.attributes[: 1 + is_copy] for w in words if w.startswith("align ")
    ]
    is_aligned = sum(int(word[6:]) >= _WIDEST.size for word in stated) == 1 + is_copy
    is_plain = not integer_of(is_volatile) and (is_copy or integer_of(source) == 0)
    if not (is_aligned and is_plain and 0 < length <= _MAX_EXPANDED and not length % _WIDEST.size):
        return None
    offsets = range(0, length, _WIDEST.size)
    values = [
        build.load(_WIDEST, build.offset(source, at)) if is_copy else zero(_WIDEST)
        for at in offsets
    ]
    for value, at in zip(values, offsets, strict=True):
        build.store(value, build.offset(target, at))
    return poison(VOID)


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
