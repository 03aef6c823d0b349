"""Fused multiply-add of halves, for which LLVM would call a library function in each lane."""

from __future__ import annotations

from anyhip.compiler.ir.builder import Builder, constant, reshaped, rewrite
from anyhip.compiler.ir.model import Function, Instruction, Module, Value
from anyhip.compiler.ir.types import FLOAT, HALF, I32


def fuse_in_floats(module: Module, function: Function) -> None:
    rewrite(module, function, _fuse)


def _fuse(build: Builder, call: Instruction) -> Value | None:
    """The product is exact in a float. If the sum is not, it is rounded to the neighbour whose last
    bit is odd, after which rounding to a half gives what one rounding would."""
    if call.type.element != HALF or not call.callee.startswith("llvm.fma."):
        return None
    floats, integers = reshaped(call.type, FLOAT), reshaped(call.type, I32)
    left, right, addend = (build.cast("fpext", value, floats) for value in call.arguments)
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
    rounded = build.cast("bitcast", build.select(is_inexact, odd, bits), floats)
    return build.cast("fptrunc", rounded, call.type)
