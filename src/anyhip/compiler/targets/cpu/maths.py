"""Chooses the C library's routine for each maths function.

A function has one routine, for vectors and single values alike, so it gives one answer for one
input. That routine is the quickest whose error is within CUDA's bound for the function. Where the
library has no quick one for a common function, native/maths.h does.
"""

from __future__ import annotations

import ctypes
from functools import cache

from anyhip.compiler.frontend.linkage import is_maths
from anyhip.compiler.ir import types
from anyhip.compiler.ir.builder import Builder, reshaped, rewrite
from anyhip.compiler.ir.model import Argument, Function, Instruction, Module, Value
from anyhip.compiler.ir.types import DOUBLE, FLOAT, Type
from anyhip.compiler.targets.cpu.machine import Machine

# Always AVX2's routines: those of other widths round differently.
_VECTOR_BYTES = 32
_EXTENDED = Type("x86_fp80", "float", 16, 16, 80)
_PURE = ["nounwind", "willreturn", "memory(none)"]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Where the vector routine is close enough.
_VECTOR = {
    FLOAT: _names("sin cos tan exp2 sinh tanh asinh acosh atanh erfc pow hypot"),
    DOUBLE: _names("exp10 log pow hypot cbrt asin acos atan atan2 sinh asinh acosh erf erfc"),
}
# Otherwise, where it takes the next wider type. Any vector routine of doubles will do for floats.
_WIDER = {
    FLOAT: _names(
        """exp exp10 expm1 log log2 log10 log1p asin acos atan atan2 cosh erf cbrt tgamma lgamma
        j0 j1 y0 y1"""
    ),
    DOUBLE: _names("exp10 log10 tanh lgamma"),
}


def function_of(call: Instruction) -> str:
    """The name, without its type, of a maths function whose operands are all like its result."""
    name, type = call.callee, call.type
    if type not in (FLOAT, DOUBLE) or any(argument.type != type for argument in call.arguments):
        return ""
    if name.startswith("llvm."):
        name = name.split(".")[1]
        return name if name in _VECTOR[FLOAT] or name in _WIDER[FLOAT] else ""
    if not is_maths(name):
        return ""
    return name.removesuffix("f") if type == FLOAT else name


def in_vectors(build: Builder, machine: Machine, name: str, arguments: list[Value]) -> Value | None:
    """The function of whole vectors or of single values, if its routine is one for vectors."""
    type = arguments[0].type
    element = type.element
    if name not in _VECTOR[element]:
        if element == DOUBLE or name not in _WIDER[FLOAT]:
            return None
        element = DOUBLE
    length = _VECTOR_BYTES // element.size
    symbol = f"_ZGVdN{length}{'v' * len(arguments)}_{name}{'f' * (element == FLOAT)}"
    if machine.vector_bytes < _VECTOR_BYTES or not _has_vector_routine(symbol):
        return None
    arguments = [build.cast("fpext", value, reshaped(type, element)) for value in arguments]
    whole = types.vector(length, element)
    if type.is_scalar:
        spread = [build.splat(value, length) for value in arguments]
        return build.cast("fptrunc", build.extract(_call(build, symbol, whole, spread), 0), type)
    pieces = zip(*(build.pieces(value, length) for value in arguments), strict=True)
    results = [_call(build, symbol, whole, list(parts)) for parts in pieces]
    return build.cast("fptrunc", build.concatenate(results), type)


def choose_routines(module: Module, machine: Machine) -> None:
    """Does so for the calls on single values that widening has left."""

    def change(build: Builder, call: Instruction) -> Value | None:
        if not (name := function_of(call)):
            return None
        if result := in_vectors(build, machine, name, call.arguments):
            return result
        type = call.type
        if type == DOUBLE and name in _WIDER[DOUBLE]:
            return build.call(_through_extended(module, name), DOUBLE, *call.arguments)
        if name in _WIDER[type]:
            type = DOUBLE
        arguments = [build.cast("fpext", value, type) for value in call.arguments]
        result = _call(build, name + "f" * (type == FLOAT), type, arguments)
        return build.cast("fptrunc", result, call.type)

    for function in module.functions:
        rewrite(module, function, change)


def _through_extended(module: Module, name: str) -> str:
    """Defines a function of a double that calls that of a `long double`. It stays apart, since
    kernels are compiled without the x87 registers that the call needs."""
    if (symbol := f"anyhip_{name}") not in module.globals:
        function = module.globals[symbol] = Function(symbol, DOUBLE, [Argument(DOUBLE)])
        function.linkage = "internal"
        function.attributes = ["noinline", *_PURE, '"target-features"="+x87,+sse2"']
        build = Builder(module)
        extended = build.cast("fpext", function.arguments[0], _EXTENDED)
        build.ret(build.cast("fptrunc", _call(build, f"{name}l", _EXTENDED, [extended]), DOUBLE))
        function.blocks = [build.block]
    return symbol


def _call(build: Builder, symbol: str, type: Type, arguments: list[Value]) -> Value:
    result = build.call(symbol, type, *arguments)
    # As a builtin, LLVM would fold it with a library of its own.
    build.module.function(symbol).attributes = ["nobuiltin", *_PURE]
    return result


@cache
def _has_vector_routine(symbol: str) -> bool:
    try:
        return hasattr(ctypes.CDLL("libmvec.so.1"), symbol)
    except OSError:
        return False
