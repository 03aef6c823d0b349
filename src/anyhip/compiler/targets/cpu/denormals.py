"""Flushes denormal floats to zero, for code that was compiled with `-ftz=true`.

The processor has a mode that does so at no cost, but to doubles too, which a GPU leaves alone. So
code that works with doubles flushes each float by itself.
"""

from __future__ import annotations

from anyhip.compiler.frontend.linkage import calls_through_pointer
from anyhip.compiler.ir.builder import Builder, rewrite
from anyhip.compiler.ir.model import Constant, Function, Instruction, Module, Value
from anyhip.compiler.ir.types import DOUBLE, FLOAT, I32

_ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv", "frem", "fneg", "fcmp", "fpext", "fptrunc")


def flush(module: Module, kernel: Function | None) -> bool:
    """Returns whether the kernel must run in the processor's mode."""
    asking = [f for f in module.functions if f.is_defined and f.flushes_denormals]
    if kernel in asking and not any(map(_needs_denormal_doubles, module.functions)):
        return True
    for function in asking:
        _flush_each(module, function)
    return False


def _computes(instruction: Instruction) -> bool:
    name = instruction.callee
    is_call = name.startswith(("llvm.", "__nv_")) and not name.startswith("llvm.copysign")
    return is_call or instruction.op in _ARITHMETIC


def _needs_denormal_doubles(function: Function) -> bool:
    return calls_through_pointer(function) or any(
        _computes(i) and any(operand.type.element == DOUBLE for operand in i.operands)
        for i in function.instructions()
    )


def _flush_each(module: Module, function: Function) -> None:
    flushed: dict[Value, Instruction] = {}  # For an instruction, its copy from before the flush.

    def operand(build: Builder, user: Instruction, value: Value) -> Value:
        if value.type != FLOAT:
            return value
        if (raw := flushed.get(value)) is None:
            return _flushed(build, value)
        # A product that is fused into a sum is not rounded at all.
        fuses = raw.op == "fmul" and user.op in ("fadd", "fsub") and "contract" in raw.flags
        return raw if fuses else value

    def change(build: Builder, instruction: Instruction) -> Value | None:
        if not _computes(instruction):
            return None
        instruction.operands = [operand(build, instruction, v) for v in instruction.operands]
        if instruction.type != FLOAT:
            return None
        flushed[instruction] = build.add(instruction.copy(instruction.operands))
        return _flushed(build, flushed[instruction])

    rewrite(module, function, change)


def _flushed(build: Builder, value: Value) -> Value:
    bits = build.cast("bitcast", value, I32)
    is_small = build.compare("eq", build.binary("and", bits, 0x7F800000), 0)
    kept = build.select(is_small, Constant(I32, -(1 << 31)), -1)
    return build.cast("bitcast", build.binary("and", bits, kept), FLOAT)
