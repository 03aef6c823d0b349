"""What C++ leaves open and a GPU settles. test_recorded.py has the edge values."""

import numpy as np
import pytest
from language.expressions import check, evaluate
from language.recorded.families import FAMILIES

import anyhip as hip
from anyhip.compiler.frontend.arithmetic import PRECISION_OPTIONS

pytestmark = pytest.mark.usefixtures("device")
REFERENCES = {
    **{name: getattr(np, name) for name in ["exp", "exp2", "expm1", "log", "log2", "log10"]},
    **{name: getattr(np, name) for name in ["log1p", "sin", "cos", "tan", "cbrt"]},
    **{name: getattr(np, name) for name in ["sinh", "cosh", "tanh"]},
    **{f"a{n}": getattr(np, f"arc{n}") for n in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    "exp10": lambda x: 10**x,
}


@pytest.mark.parametrize("real", ["float", "double"])
@np.errstate(all="ignore")
def test_maths_is_within_cudas_bounds(real, count=1 << 14):
    rng, dtype, f = np.random.default_rng(0), np.dtype(real[0]), "f" * (real == "float")
    reach = np.log(np.finfo(dtype).max) * 1.1
    parts = [rng.uniform(-size, size, count) for size in (1.5, 12, reach)]
    x = np.concatenate([*parts, np.exp(parts[2]), np.arange(count) * np.pi / 2]).astype(dtype)
    got = evaluate((f"{name}{f}(x)" for name in REFERENCES), dtype, x=x)
    errors, allowed = {}, FAMILIES[f"{real}_maths"].expressions
    for (expression, values), reference in zip(got.items(), REFERENCES.values(), strict=True):
        want = reference(x.astype(np.longdouble)).astype(dtype)
        steps = abs(values.view(f"i{dtype.itemsize}") - want.view(f"i{dtype.itemsize}"))
        steps[np.isnan(values) & np.isnan(want)] = 0
        if steps.max() > allowed[expression]:
            errors[expression] = steps.max(), x[steps.argmax()]
    assert not errors


def test_an_answer_does_not_depend_on_where_the_operand_comes_from(device):
    # NVIDIA's assembler works out its approximating instructions for constants, more exactly.
    others = ["all_x[0]", *["0.8125"] * (device.properties.kind == "cpu")]
    calls = [f"{name}{f}($)" for name in [*REFERENCES, "erf", "tgamma"] for f in ("f", "")]
    calls = [call for call in calls if "acosh" not in call] + ["pow($, 2.5)", "__builtin_expf($)"]
    expected = {
        f"{call.replace('$', 'x')} == {call.replace('$', other)}": 1
        for call in calls
        for other in others
    }
    check(expected, "i4", x=np.full(64, 0.8125))


def test_whole_results_are_exact():
    """Programs truncate these to integers."""
    n = np.arange(64.0) % 10
    calls = ["cbrt$(n * n * n)", "log2f(1 << int(n))", "sqrt$(n * n)", "hypot$(3 * n, 4 * n) / 5"]
    expected = {call.replace("$", f): n for call in calls for f in ("f", "")}
    check(expected | {"exp10(n)": 10**n, "exp2(n)": 2**n}, "f8", n=n)


def test_vectors_shift_and_convert_as_their_elements_do():
    prologue = """
    typedef int Words __attribute__((ext_vector_type(2)));
    typedef float Reals __attribute__((ext_vector_type(2)));"""
    expected = {
        "(Words{-7, -7} << n).y": 0,
        "(Words{-7, -7} >> Words{1, n}).y": -1,
        "__builtin_convertvector(Reals{n * 1e20f, 1}, Words).x": 2**31 - 1,
        "(int)((__int128)n << 4 * n)": 0,
        "(int)(_Float16)(n * 1e20f)": 2**31 - 1,
    }
    check(expected, "i4", prologue=prologue, n=np.full(64, 32, "i4"))


@pytest.mark.parametrize(("real", "dtype"), [("float", "f4"), ("double", "f8")])
def test_an_atomic_sum_rounds_after_each_term(real, dtype):
    source = """template <class Real> __global__ void count(Real *totals) {
        __shared__ Real shared;
        shared = totals[1];
        __syncthreads();
        atomicAdd(totals, 1), atomicAdd(&shared, 1);
        if (threadIdx.x % 3) atomicAdd(totals + 2, threadIdx.x);
        __syncthreads();
        totals[1] = shared;
    }"""
    full = 2 / np.finfo(dtype).eps  # Adding 1 leaves it as it is.
    totals = hip.array(np.array([full, full, 0], dtype))
    hip.compile(source).kernel(f"count<{real}>")[1, 64](totals)
    assert totals.numpy().tolist() == [full, full, sum(n for n in range(64) if n % 3)]


def test_a_missing_return_erases_nothing():
    prologue = (
        '#pragma clang diagnostic ignored "-Wreturn-type"\n__device__ int set(int &n) { n = 5; }'
    )
    check({"(set(m), m + n)": 6}, "i4", prologue=prologue, setup="int m;", n=np.ones(64, "i4"))


def test_reductions_promote_their_operands():
    expected = {
        "__reduce_add_sync(~0u, threadIdx.x % 32 < 20)": 20,
        "__reduce_add_sync(~0u, (unsigned char)n)": 6400,
    }
    check(expected, "i4", n=np.full(64, 200, "i4"))


def test_flushing_spares_doubles_and_halves_and_ends_with_the_kernel():
    source = """#include <cuda_fp16.h>
    __global__ void floats(float *x) { x[0] *= x[1]; }
    __global__ void mixed(float *x, double *y, __half *z) {
        x[0] *= x[1], *y *= x[1], *z *= z[1];
    }"""
    flushing = hip.compile(source, options=PRECISION_OPTIONS["use_fast_math"])
    x, y, z = ([np.finfo(dtype).tiny, dtype(0.5)] for dtype in (np.float32, np.float64, np.float16))
    alone, beside, after, doubles, halves = (hip.array(np.array(v)) for v in (x, x, x, y, z))
    flushing.kernel("floats")[1, 1](alone)
    flushing.kernel("mixed")[1, 1](beside, doubles, halves)
    hip.compile(source).kernel("floats")[1, 1](after)
    got = [each.numpy()[0] for each in (alone, beside, after, doubles, halves)]
    assert got == [0, 0, x[0] / 2, y[0] / 2, z[0] / 2]


def test_cudas_rarer_functions():
    expected = {
        "dadd(x, 1e-30, cudaRoundPosInf)": np.nextafter(2.5, 3),
        "dmul(x, x) + dsub(x, 1) + float2double(x)": 10.25,
        "double2int(x) + 10 * double2ull(x, cudaRoundPosInf)": 32,
        "ll2double((1ll << 53) + int(x) - 1, cudaRoundPosInf)": 2**53 + 2,
        "syncthreads_count(threadIdx.x < 5) + syncthreads_or(x) + syncthreads_and(threadIdx.x)": 6,
        "(__pm0(), __prof_trigger(1), *(double *)__nv_associate_access_property(all_x, 0))": 2.5,
        "float(__nv_fp8_e8m0(x)) + float(__nv_fp8_e4m3(x))": 6.5,
        "__bfloat162float(__nv_cvt_e8m0_to_bf16raw(0))": 2.0**-127,
    }
    prologue = "#include <cuda_runtime.h>\n#include <cuda_fp8.h>"
    check(expected, "f8", prologue=prologue, x=np.full(64, 2.5))
