"""Computes the tables with which the random generators of anyhip/random/engines.h skip ahead.

XORWOW's step is linear over GF(2). So n steps equal a sum of fewer than 160, whose coefficients are
those of x^n modulo the step's characteristic polynomial. A polynomial is an integer, by its bits.
"""

_BITS = 160
_WORD = 0xFFFFFFFF
_Matrix = list[list[int]]
# L'Ecuyer's two recurrences, as matrices, with their moduli.
_MRG = (
    ([[0, 1, 0], [0, 0, 1], [-810728, 1403580, 0]], 4294967087),
    ([[0, 1, 0], [0, 0, 1], [-1370589, 0, 527612]], 4294944443),
)


def header() -> str:
    modulus = _characteristic_polynomial()
    xorwow = [_digit_powers(shift, modulus) for shift in (0, 67)]
    squares = list(zip(*[_squares(*each) for each in _MRG], strict=True))
    mrg = [[list(pair) for pair in squares[shift : shift + 64]] for shift in (0, 76, 127)]
    return (
        "#pragma once\n"
        f"#define ANYHIP_XORWOW_JUMPS {_braced(xorwow)}\n"
        f"#define ANYHIP_MRG_JUMPS {_braced(mrg)}\n"
    )


def _characteristic_polynomial() -> int:
    """Berlekamp and Massey's method, on one bit of each of Marsaglia's numbers."""
    state, history = [1, 0, 0, 0, 0], 0  # The latest bit is the lowest.
    found, previous, length = 1, 1, 0
    for index in range(2 * _BITS):
        t, last = state[0] ^ state[0] >> 2, state[4]
        state = [*state[1:], (last ^ last << 4 ^ t ^ t << 1) & _WORD]
        history, previous = history << 1 | state[4] & 1, previous << 1
        if (found & history).bit_count() & 1:
            corrected = found ^ previous
            if 2 * length <= index:
                previous, length = found, index + 1 - length
            found = corrected
    assert length == _BITS
    return int(f"{found:0{_BITS + 1}b}"[::-1], 2)


def _times(a: int, b: int, modulus: int) -> int:
    product = 0
    for bit in f"{b:b}":
        product = product << 1 ^ a * (bit == "1")
        product ^= modulus * (product >> _BITS)
    return product


def _digit_powers(shift: int, modulus: int) -> list[list[list[int]]]:
    """By place and digit from 1, the words of x to the power of digit * 16^place * 2^shift."""
    unit, places = 2, []
    for _ in range(shift):
        unit = _times(unit, unit, modulus)
    for _ in range(16):
        powers = [unit]
        for _ in range(15):
            powers.append(_times(powers[-1], unit, modulus))
        unit = powers.pop()
        places.append([[each >> low & _WORD for low in range(0, _BITS, 32)] for each in powers])
    return places


def _squares(matrix: _Matrix, modulus: int) -> list[_Matrix]:
    """The matrix to the power of 1, 2, 4 and so on."""
    span, found = range(3), []
    for _ in range(127 + 64):
        found.append(last := [[each % modulus for each in row] for row in matrix])
        matrix = [[sum(row[k] * last[k][j] for k in span) for j in span] for row in last]
    return found


def _braced(values: object) -> str:
    return str(values).replace("[", "{").replace("]", "}").replace(" ", "")
