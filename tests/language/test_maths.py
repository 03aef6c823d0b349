import math
from fractions import Fraction
from statistics import NormalDist

import numpy as np
import pytest
from language.expressions import check, each, random_words

pytestmark = pytest.mark.usefixtures("device")
REALS = pytest.mark.parametrize("real", [np.float32, np.float64])
MODES = ["rn", "rz", "ru", "rd"]


def uniform(seed, low, high, real, count=128):
    return np.random.default_rng(seed).uniform(low, high, count).astype(real)


def bessel_i(order, x):
    turn = (np.arange(200) + 0.5) * np.pi / 200
    return (np.exp(np.outer(x, np.cos(turn))) * np.cos(order * turn)).mean(axis=1)


def bessel_j(order, x):
    turn = (np.arange(200) + 0.5) * np.pi / 200
    return np.cos(order * turn - np.outer(x, np.sin(turn))).mean(axis=1)


@REALS
def test_maths_library(real):
    inputs = {"x": uniform(0, -4, 4, real), "p": uniform(1, 0.01, 0.99, real)}
    x, p = (values.astype("f8") for values in inputs.values())
    quantile = NormalDist().inv_cdf
    expected = {
        **{f"{n}$(x)": getattr(np, n)(x) for n in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
        **{f"{n}$(x)": getattr(np, n)(x) for n in ["exp", "exp2", "expm1", "cbrt", "fabs"]},
        **{f"{n}$(x)": getattr(np, n)(x) for n in ["ceil", "floor", "trunc", "rint"]},
        **{f"{n}$(p)": getattr(np, n)(p) for n in ["log", "log2", "log10", "log1p", "sqrt"]},
        **{f"{n}$(p)": each(getattr(math, n), p) for n in ["asin", "acos", "atan", "atanh"]},
        **{f"{n}$(x)": each(getattr(math, n), x) for n in ["asinh", "erf", "erfc"]},
        **{f"{n}$(x, p)": getattr(np, n)(x, p) for n in ["fmin", "fmax", "fmod", "hypot"]},
        "acosh$(p + 2)": np.arccosh(p + 2),
        "atan2$(x, p)": np.arctan2(x, p),
        "copysign$(p, x)": np.copysign(p, x),
        "fdim$(x, p)": np.maximum(x - p, 0),
        "remainder$(x, p)": each(math.remainder, x, p),
        "pow$(p, x)": p**x,
        "pow$(x, 2)": x**2,
        "exp10$(x)": 10**x,
        "fma$(x, p, x)": x * p + x,
        "ldexp$(x, 3)": x * 8,
        "scalbln$(x, -2)": x / 4,
        "frexp$(x, &n)": np.frexp(x)[0],
        "n": np.frexp(x)[1],
        "ilogb$(x)": np.frexp(x)[1] - 1,
        "modf$(x, &part)": np.modf(x)[0],
        "part": np.trunc(x),
        "llround$(x)": np.trunc(x + np.copysign(0.5, x)),
        "tgamma$(p)": each(math.gamma, p),
        "lgamma$(p)": each(math.lgamma, p),
        "rsqrt$(p)": p**-0.5,
        "rcbrt$(x)": 1 / np.cbrt(x),
        "rhypot$(x, p)": 1 / np.hypot(x, p),
        "norm3d$(x, p, 2)": np.sqrt(x * x + p * p + 4),
        "rnorm4d$(x, p, 2, 1)": (x * x + p * p + 5) ** -0.5,
        "sinpi$(x)": np.sin(np.pi * x),
        "cospi$(x)": np.cos(np.pi * x),
        "erfcx$(x)": np.exp(x * x) * each(math.erfc, x),
        "erfinv$(p)": each(quantile, (1 + p) / 2) / math.sqrt(2),
        "erfcinv$(p)": -each(quantile, p / 2) / math.sqrt(2),
        "normcdf$(x)": each(math.erfc, -x / math.sqrt(2)) / 2,
        "normcdfinv$(p)": each(quantile, p),
        "cyl_bessel_i0$(x)": bessel_i(0, x),
        "cyl_bessel_i1$(x)": bessel_i(1, x),
        "j0$(x)": bessel_j(0, x),
        "jn$(3, x)": bessel_j(3, x),
    }
    suffix = "f" if real is np.float32 else ""
    expected = {name.replace("$", suffix): value for name, value in expected.items()}
    epsilon = np.finfo(real).eps
    setup = "int n; decltype(+x) part;"
    check(expected, real, rtol=32 * epsilon, atol=64 * epsilon, setup=setup, **inputs)


def test_special_functions_at_their_edges():
    expected = {
        "erfinv(one)": np.inf,
        "erfinv(-one)": -np.inf,
        "erfinv(2 * one)": np.nan,
        "erfinv(1e-200 * one)": 1e-200 * math.sqrt(math.pi) / 2,
        "erfcinv(2 * one)": -np.inf,
        "erfcinv(1e-300 * one)": -NormalDist().inv_cdf(0.5e-300) / math.sqrt(2),
        "erfcx(26 * one)": math.exp(26**2) * math.erfc(26),
        "erfcx(1e200 * one)": 1e-200 / math.sqrt(math.pi),
        "erfcx(-30 * one)": np.inf,
        "sinpi(1e15 * one + 0.5)": 1,
        "sinpi(3 * one)": 0,
        "cospi(1.5e308 * one)": 1,
        "cospi(INFINITY * one)": np.nan,
        "cyl_bessel_i0(NAN * one)": np.nan,
        "cyl_bessel_i0(1e300 * one)": np.inf,
        "max(NAN * one, 2)": 2,
    }
    check(expected, "f8", rtol=1e-14, one=np.ones(64))


def test_quick_intrinsics():
    x, p = uniform(0, -3, 3, "f4"), uniform(1, 0.1, 9, "f4")
    expected = {
        "__sinf(x)": np.sin(x),
        "__cosf(x)": np.cos(x),
        "__expf(x)": np.exp(x),
        "__exp10f(x)": 10**x,
        "__logf(p)": np.log(p),
        "__log2f(p)": np.log2(p),
        "__powf(p, x)": p**x,
        "__fdividef(x, p)": x / p,
        "__frsqrt_rn(p)": p**-0.5,
        "__saturatef(x)": x.clip(0, 1),
    }
    check(expected, "f4", rtol=1e-5, atol=1e-6, x=x, p=p)


def test_overloads_coexist_with_the_standard_library():
    x, n = uniform(0, 1, 3, "f4"), np.arange(128, dtype="i4") - 60
    expected = {
        "std::sin(x)": np.sin(x),
        "sizeof(std::sin(x)) * 10 + sizeof(sin(n))": 48,
        "std::exp(n / 60)": np.exp(np.trunc(n / 60)),
        "std::pow(x, 0.5) + pow(2, n / 60)": x**0.5 + 2 ** np.trunc(n / 60),
        "std::abs(n) + abs(-x)": abs(n) + x,
        "std::isnan(sqrt(n)) + 2 * isinf(x / n)": (n < 0) + 2 * (n == 0),
        "__isnanf(sqrtf(n)) + 2 * __isinf(x / n)": (n < 0) + 2 * (n == 0),
        "__signbitf(n) + 2 * __finite(x / n)": (n < 0) + 2 * (n != 0),
        "max(n, 3) + min(x, 2.0) + std::max(x, 2.0f)": np.maximum(n, 3) + x + 2,
        "abs(z * z / conj(z))": np.hypot(x, n),
        "std::sqrt(z).imag()": np.sqrt(x + 1j * n).imag,
    }
    prologue = "#include <algorithm>\n#include <cmath>\n#include <complex>\nusing namespace std;"
    setup = "const complex<float> z(x, n);"
    check(expected, "f8", rtol=1e-5, prologue=prologue, setup=setup, x=x, n=n)


def rounded(exact, mode, real):
    """A Fraction as `real`, found by comparing it with its neighbours."""
    largest = Fraction(float(np.finfo(real).max))
    with np.errstate(over="ignore"):
        low = high = real(float(max(-largest, min(exact, largest))))
        if Fraction(float(low)) > exact:
            low = np.nextafter(low, real(-np.inf))
        elif Fraction(float(high)) < exact:
            high = np.nextafter(high, real(np.inf))
    return {"rd": low, "ru": high, "rz": low if exact > 0 else high}[mode]


@REALS
def test_directed_rounding(real):
    """Operands span the whole range, so results overflow and underflow too."""
    rng = np.random.default_rng(3)
    reach = np.where(np.arange(128) % 2, np.finfo(real).maxexp - 2, 3)
    a, b, c = (np.ldexp(uniform(s, -2, 2, real), rng.integers(-reach, reach)) for s in range(3))
    letter = "f" if real is np.float32 else "d"
    exact = {
        f"__{letter}add_$(a, b)": lambda a, b, c: a + b,
        f"__{letter}sub_$(a, b)": lambda a, b, c: a - b,
        f"__{letter}mul_$(a, b)": lambda a, b, c: a * b,
        f"__{letter}div_$(a, b)": lambda a, b, c: a / b,
        f"__{letter}rcp_$(a)": lambda a, b, c: 1 / a,
        f"__{letter}sqrt_$(fabs(a))": lambda a, b, c: Fraction(
            math.isqrt(int(abs(a) * 4**1200)), 2**1200
        ),
    }
    if real is np.float32:
        exact["__fmaf_$(a, b, c)"] = lambda a, b, c: a * b + c
    operands = list(zip(*(each(Fraction, values) for values in (a, b, c)), strict=True))
    expected = {
        name.replace("$", mode): [rounded(function(*row), mode, real) for row in operands]
        for name, function in exact.items()
        for mode in MODES[1:]
    }
    check(expected, real, a=a, b=b, c=c)


def test_rounding_to_nearest_is_never_fused():
    a = uniform(0, 1, 2, "f4")
    check({"__fadd_rn(__fmul_rn(a, a), -square)": 0}, "f4", a=a, square=a * a)


def test_conversions_to_reals():
    n, u, x = random_words(0, "i8"), random_words(1, "u8"), uniform(2, -9, 9, "f8", 256)
    calls = {
        "__ll2float_$(n)": (n, np.float32),
        "__ull2float_$(u)": (u, np.float32),
        "__int2float_$(n)": (n.astype("i4"), np.float32),
        "__ull2double_$(u)": (u, np.float64),
        "__double2float_$(x)": (x, np.float32),
    }
    expected = {
        name.replace("$", mode): [rounded(v, mode, real) for v in each(Fraction, values)]
        for name, (values, real) in calls.items()
        for mode in MODES[1:]
    }
    check(expected, "f8", n=n, u=u, x=x)


def test_complex_numbers():
    x, y = uniform(0, -3, 3, "f8"), uniform(1, -3, 3, "f8")
    a, b = x + 1j * y, y - 2j
    expected = {
        "hipCreal(hipCmul(a, b))": (a * b).real,
        "hipCimag(hipCdiv(a, hipConj(b)))": (a / b.conj()).imag,
        "hipCreal(hipCdiv(a * 1e300, b * 1e300))": (a / b).real,
        "cuCabs(cuCfma(a, b, a))": abs(a * b + a),
        "cuCabsf(cuCsubf(cuComplexDoubleToFloat(a), make_cuComplex(1, 0)))": abs(a - 1),
    }
    prologue = "#include <hip/hip_complex.h>\n#include <cuComplex.h>"
    setup = "const auto a = make_hipDoubleComplex(x, y), b = make_hipDoubleComplex(y, -2);"
    check(expected, "f8", rtol=1e-5, prologue=prologue, setup=setup, x=x, y=y)


@REALS
def test_powers_of_two_are_exact(real, device):
    """Programs truncate these to integers."""
    n = np.arange(64, dtype=real)
    expected = {"log2(x)": n, "exp2(n)": 2**n, "pow(two, n)": 2**n, "sqrt(x * x)": 2**n}
    inputs = {"n": n, "x": 2**n, "two": np.full(64, 2, real)}
    if device.properties.kind == "cuda" and np.dtype(real) == np.float64:
        # libdevice's log2(8.0) and pow(2.0, 11.0) are an ulp short.
        near = {name: expected.pop(name) for name in ("log2(x)", "pow(two, n)")}
        check(near, real, rtol=2 * np.finfo(real).eps, **inputs)
    check(expected, real, **inputs)
