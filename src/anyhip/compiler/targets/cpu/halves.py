"""Fused multiply-add of halves, for which LLVM would call a library function in each lane."""

from __future__ import annotations

from collections.abc import Sequence

from anyhip.compiler.ir.builder import Builder, constant, reshaped, rewrite
from anyhip.compiler.ir.model import Constant, Instruction, Module, Value
from anyhip.compiler.ir.types import FLOAT, HALF, I32
from anyhip.compiler.targets.cpu.machine import Machine

_LANES = 16  # Of floats, with AVX-512.
_DOWN, _UP = 9, 10  # Its roundings.


def fuse_in_floats(module: Module, machine: Machine) -> None:
    """A sum that is not exact in a float is rounded to the neighbour whose last bit is odd, after
    which rounding to a half gives what one rounding would."""

    def change(build: Builder, call: Instruction) -> Value | None:
        if not _is_fused(call):
            return None
        floats, count = reshaped(call.type, FLOAT), call.type.length
        terms = [build.cast("fpext", value, floats) for value in call.arguments]
        if not machine.has_masks or count < _LANES or count.bit_count() > 1:
            return build.cast("fptrunc", _from_error(build, *terms), call.type)
        pieces = zip(*(build.pieces(term, _LANES) for term in terms), strict=True)
        sums = [_from_both_roundings(build, each) for each in pieces]
        return build.cast("fptrunc", build.concatenate(sums), call.type)

    for function in module.functions:
        if any(map(_is_fused, function.instructions())):
            rewrite(module, function, change)


def _is_fused(call: Instruction) -> bool:
    return call.type.element == HALF and call.callee.split(".")[:2] == ["llvm", "fma"]


def _from_both_roundings(build: Builder, terms: Sequence[Value]) -> Value:
    floats = terms[0].type
    below, above = (
        build.call("llvm.x86.avx512.vfmadd.ps.512", floats, *terms, Constant(I32, rounding))
        for rounding in (_DOWN, _UP)
    )
    last_bit = build.binary("and", build.cast("bitcast", below, reshaped(floats, I32)), 1)
    return build.select(build.compare("ne", last_bit, 0), below, above)


def _from_error(build: Builder, left: Value, right: Value, addend: Value) -> Value:
    """The product is exact in a float."""
    floats, integers = left.type, reshaped(left.type, I32)
    product = build.binary("fmul", left, right)
    total = build.binary("fadd", product, addend)
    from_addend = build.binary("fsub", total, product)
    from_product = build.binary("fsub", total, from_addend)
    lost = [build.binary("fsub", product, from_product), build.binary("fsub", addend, from_addend)]
    error = build.binary("fadd", lost[0], lost[1])
    bits, error_bits = (build.cast("bitcast", value, integers) for value in (total, error))
    to_zero = build.binary("ashr", build.binary("xor", bits, error_bits), 31)  # -1 or 0.
    odd = build.binary("or", build.binary("add", bits, to_zero), 1)
    is_inexact = build.compare("one", error, constant(floats, "0.0"))
    return build.cast("bitcast", build.select(is_inexact, odd, bits), floats)
