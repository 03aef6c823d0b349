"""The general product. Types that BLAS lacks are widened first."""

from __future__ import annotations

from typing import Any

import numpy as np

from anyhip.base.errors import NotSupportedError
from anyhip.libraries import element_types as types
from anyhip.libraries.blas.shapes import applied
from anyhip.libraries.call import Call
from anyhip.libraries.element_types import Array, Type, widened
from anyhip.libraries.operands import Operand

# By the precision of the sums, the types of the factors and the result that go together.
_COMBINATIONS: dict[str, list[tuple[Type, Type]]] = {
    "16F": [(types.HALF, types.HALF)],
    "32I": [(types.INT8, types.INT32)],
    "64F": [(types.DOUBLE, types.DOUBLE), (types.DOUBLE_COMPLEX, types.DOUBLE_COMPLEX)],
    "32F": [
        *[(each, each) for each in (types.HALF, types.BFLOAT16, types.SINGLE, types.COMPLEX)],
        *[(each, types.SINGLE) for each in (types.HALF, types.BFLOAT16, types.INT8)],
    ],
}
_ROUTINES = {element: f"{letter}gemm" for element, letter in types.LETTERS.items()}
_NAMES = ["transa", "transb", "m", "n", "k", "alpha", "A", "lda", "B", "ldb", "beta", "C", "ldc"]


def gemm(call: Call) -> None:
    values = call.values
    m, n, k = values["m"], values["n"], values["k"]
    transa, transb = values["transa"], values["transb"]
    alpha = call.scalar("alpha")
    call.scalar("beta")
    a = call.matrix("A", m, k) if transa == "OP_N" else call.matrix("A", k, m)
    call.matrix("B", k, n) if transb == "OP_N" else call.matrix("B", n, k)
    call.matrix("C", m, n, True)
    routine = _ROUTINES.get(a.element)
    if routine is None:
        _run_widened(call)
    else:
        if alpha.is_known_zero():
            values["k"] = 0  # OpenBLAS would read small factors, and spread their NaNs.
        call.run_routine(routine, _NAMES)


def _run_widened(call: Call) -> None:
    transa, transb = call.transa, call.transb
    alpha, beta, a, b, c = call.operands.values()

    def work() -> None:
        result = product(transa, a, transb, b, alpha.value())
        if beta.value():
            result += beta.value() * widened(c.array())
        c.assign(result)

    call.run(work)


def gemm_of_any_types(call: Call) -> None:
    precision = call.values.get("compute", "COMPUTE_32F").split("_")[1]
    require_combination(precision, call.Atype, call.Btype, call.Ctype)
    if precision == "32I" and (call.lda | call.ldb | call.A | call.B) % 4:
        raise NotSupportedError("bytes need addresses and leading dimensions that divide by 4")
    scale = call.Ctype if precision != "32F" or call.Ctype.kind == "c" else types.SINGLE
    call.values["alphatype"] = call.values["betatype"] = scale
    gemm(call)


def require_combination(precision: str, a: Type, b: Type, c: Type) -> None:
    if a != b or (a, c) not in _COMBINATIONS[precision]:
        raise NotSupportedError(f"there is no product of {a} and {b} in {precision} that gives {c}")


def product(transa: str, a: Operand, transb: str, b: Operand, alpha: Any) -> Array:
    """`alpha` times the product, stored by columns. With an `alpha` of 0 it ignores NaNs."""
    left, right = applied(transa, widened(a.array())), applied(transb, widened(b.array()))
    result: Array = (right.swapaxes(1, 2) @ left.swapaxes(1, 2)).swapaxes(1, 2)
    result *= alpha
    if not np.any(alpha):
        result[...] = 0
    return result
