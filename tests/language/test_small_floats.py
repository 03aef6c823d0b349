import numpy as np
import pytest
from language.expressions import check, random_words

pytestmark = pytest.mark.usefixtures("device")
PROLOGUE = "#include <cuda_fp4.h>\n#include <hip/hip_bfloat16.h>"


def finite_values(fraction, bias, count):
    """The values of a format's first `count` codes."""
    exponent, digits = np.divmod(np.arange(count), 1 << fraction)
    digits = np.where(exponent > 0, digits + (1 << fraction), digits)
    return np.ldexp(digits.astype("f8"), np.maximum(exponent, 1) - bias - fraction)


# The last is the code of infinity, at the value where rounding places it.
VALUES = {"half": finite_values(10, 15, 0x7C01), "bfloat16": finite_values(7, 127, 0x7F81)}
FORMATS = pytest.mark.parametrize("word", VALUES)


def nearest_code(values, x, mode="rn"):
    """The unsigned code to which x rounds."""
    size = np.minimum(abs(x), values[-1])
    above = np.searchsorted(values, size)
    below = np.searchsorted(values, size, "right") - 1
    if mode == "rn":
        lead = (values[above] - size) - (size - values[below])
        return np.where((lead < 0) | (lead == 0) & (above % 2 == 0), above, below)
    away = {"rz": False, "ru": x > 0, "rd": x < 0}[mode]
    return np.where(away, above, np.minimum(below, len(values) - 2))


def bits(word, x, mode="rn"):
    x = np.asarray(x, "f8")
    return nearest_code(VALUES[word], x, mode) | np.signbit(x) << 15


def samples(values, seed, count=512):
    """Floats across and beyond a format: its own values, ties, and others in between."""
    rng = np.random.default_rng(seed)
    code = rng.integers(0, len(values) - 1, count)
    code[:32], code[32:64] = np.arange(32) // 8, len(values) - 2
    part = rng.choice([0, 0.5, 0.25, 0.499, 0.501], count)
    x = values[code] + part * (values[code + 1] - values[code])
    return (x * rng.choice([-1, 1], count)).astype("f4")


@FORMATS
def test_conversions_round_in_every_direction(word):
    x, n = samples(VALUES[word], 0), random_words(1, "i4", 512)
    expected = {f"__double2{word}(x * (1 + 1e-12)).__x": bits(word, x.astype("f8") * (1 + 1e-12))}
    for mode in ["rn", "rz", "ru", "rd"]:
        expected[f"__{word}_as_ushort(__float2{word}_{mode}(x))"] = bits(word, x, mode)
        expected[f"__{word}_as_ushort(__int2{word}_{mode}(n))"] = bits(word, n, mode)
    expected[f"__hisnan(__float2{word}(NAN * x)) + __hisinf(__float2{word}(INFINITY))"] = 2
    check(expected, "i8", prologue=PROLOGUE, x=x, n=n)


@FORMATS
def test_arithmetic_is_correctly_rounded(word):
    def narrow(x):
        return np.copysign(VALUES[word][bits(word, x) & 0x7FFF], x)

    x, y = np.random.default_rng(2).uniform(-8, 8, (2, 128)).astype("f4")
    a, b = narrow(x), narrow(y)
    expected = {
        "a": a,
        "a + b": narrow(a + b),
        "__hsub(a, b)": narrow(a - b),
        "a * -b": narrow(a * -b),
        "__hdiv(a, b)": narrow(a / b),
        "a * 0.25f": a / 4,
        "__hfma(a, b, a)": narrow(a * b + a),
        "__hfma_relu(a, b, a)": narrow(a * b + a).clip(0),
        "__hadd_sat(a, b)": narrow(a + b).clip(0, 1),
        "__hmax(a, nan) + __hisnan(__hmin_nan(a, nan)) * 16.0": a + 16,
        "hsqrt(__habs(a))": narrow(np.sqrt(abs(a))),
        "hfloor(a)": np.floor(a),
        f"__{word}2int_rd(a)": np.floor(a),
        "(a < b) + 2 * __hge(a, b) + 4 * __hltu(a, nan) + 8 * __hne(a, nan)": 5 + (a >= b),
        "__high2float(pair * __lowhigh2highlow(pair))": narrow(a * b),
        f"__{word}22float2(h2rcp(pair)).y": narrow(1 / b),
        "__hgt2(pair, -pair).x": a > 0,
        "__hlt2_mask(pair, -pair)": (a < 0) * 0xFFFF + (b < 0) * 0xFFFF0000,
        "__shfl_xor(pair, 1).y": b[np.arange(128) ^ 1],
    }
    setup = f"const __nv_{word} a = x, b = y, nan = NAN; const __nv_{word}2 pair(a, b);"
    if word == "bfloat16":
        expected["hip_bfloat16(x) * hip_bfloat16(y)"] = narrow(a * b)
    check(expected, "f8", prologue=PROLOGUE, setup=setup, x=x, y=y)


@pytest.mark.parametrize(
    ("kind", "fraction", "bias", "count"),
    [("e4m3", 3, 7, 0x7F), ("e5m2", 2, 15, 0x7C), ("e4m3_fnuz", 3, 8, 0x80)],
)
def test_eight_bit_floats_round_and_saturate(kind, fraction, bias, count):
    values = finite_values(fraction, bias, count)
    x = samples(finite_values(fraction, bias, count + 8), 3)
    narrow = np.copysign(values[nearest_code(values, x.astype("f8"))], x)
    expected = {
        f"__hip_fp8_{kind}(x)": narrow,
        f"float4(__hip_fp8x4_{kind}(make_float4(0, 0, x, 0))).z": narrow,
        f"__hip_fp8_{kind}(x * NAN)": np.nan,
    }
    check(expected, "f4", prologue=PROLOGUE, x=x)


def test_floats_of_four_and_six_bits_round_and_saturate():
    x, expected = samples(finite_values(3, 3, 80), 4), {}
    for fp, kind, fraction, bias in (4, "e2m1", 1, 1), (6, "e2m3", 3, 1), (6, "e3m2", 2, 3):
        values, sign = finite_values(fraction, bias, 1 << fp - 1), np.signbit(x) << fp - 1
        narrow = np.copysign(values[nearest_code(values, x.astype("f8"))], x)
        toward_zero = f"__nv_cvt_float_to_fp{fp}(x, __NV_{kind.upper()}, cudaRoundZero)"
        expected |= {
            f"__nv_fp{fp}_{kind}(x)": narrow,
            f"float4(__nv_fp{fp}x4_{kind}(make_float4(1, 1, x, -1))).z": narrow,
            f"__nv_fp{fp}_{kind}(x * NAN)": values[-1],
            toward_zero: np.searchsorted(values, abs(x), "right") - 1 | sign,
        }
    check(expected, "f4", prologue=PROLOGUE, x=x)
