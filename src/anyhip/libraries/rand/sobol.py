"""Sobol's direction numbers, from those of Stephen Joe and Frances Kuo that SciPy has.

They are the set `new-joe-kuo-6.21201`, of "Constructing Sobol sequences with better two-dimensional
projections" (2008).
"""

from __future__ import annotations

from functools import cache
from importlib.resources import files

import numpy as np

from anyhip.base.errors import InvalidValueError
from anyhip.libraries.call import Call
from anyhip.libraries.element_types import Array

DIMENSIONS = 20000


@cache
def directions(bits: int, scrambled: bool) -> Array:
    """A row for each dimension."""
    return _scrambled(directions(bits, False)) if scrambled else _plain(bits)


@cache
def constants(bits: int) -> Array:
    """What a scrambled generator adds to each dimension."""
    return _noise(0, bits)


def _plain(bits: int) -> Array:
    with (files("scipy") / "stats/_sobol_direction_numbers.npz").open("rb") as file:
        data = np.load(file)
        polynomials, initial = data["poly"][:DIMENSIONS], data["vinit"][:DIMENSIONS]
    degrees = np.frexp(polynomials)[1] - 1
    odd = np.ones((bits, DIMENSIONS), "u8")  # Those of the first dimension stay so.
    for degree in range(1, degrees.max() + 1):
        chosen = slice(*np.searchsorted(degrees, [degree, degree + 1]))
        terms, numbers = polynomials[chosen].astype("u8"), odd[:, chosen]
        numbers[:degree] = initial[chosen, :degree].T
        back = np.arange(degree, 0, -1, dtype="u8")[:, None]
        factors = (terms >> degree - back & 1) << back
        for bit in range(degree, bits):
            earlier = numbers[bit - degree : bit]
            numbers[bit] = earlier[0] ^ np.bitwise_xor.reduce(earlier * factors)
    return (odd.T << np.arange(bits, dtype="u8")[::-1]).astype(f"u{bits // 8}", order="C")


def _scrambled(plain: Array) -> Array:
    """Matoušek's linear scrambling: each digit is added to a random choice of the lower ones."""
    bits, found = plain.shape[1], plain.copy()
    for bit in range(1, bits):
        found ^= (plain >> bit & 1) * (_noise(bit, bits)[:, None] >> bits - bit)
    return found


def _noise(seed: int, bits: int) -> Array:
    """A word for each dimension. NumPy promises that these never change."""
    return (np.random.PCG64(seed).random_raw(DIMENSIONS) >> 64 - bits).astype(f"u{bits // 8}")


def get_directions(call: Call) -> None:
    bits = call.entry.function.key[-2:]
    if bits not in call.set:
        raise InvalidValueError(f"{call.set} does not have {bits} bits")
    call.store("table", directions(int(bits), "SCRAMBLED" in call.set).ctypes.data)


def get_constants(call: Call) -> None:
    call.store("table", constants(int(call.entry.function.key[-2:])).ctypes.data)
