"""The expressions whose answers were recorded from nvcc on a GPU, and the kernel that gives them.

A family is a type for the operands `x`, `y` and `z`, with expressions of them. Each expression has
the error that CUDA's programming guide allows it, in units in the last place, or 0 if it is exact.
"""

from collections.abc import Callable
from typing import NamedTuple

THREADS = 256
MODES = ["rn", "rz", "ru", "rd"]
WORDS = ["int", "uint", "ll", "ull"]
INTEGERS = ["bool", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned"]
INTEGERS += ["long long", "unsigned long long"]


class Error(NamedTuple):
    ulps: float
    absolute: float = 0  # Where that is more.
    where: Callable = lambda x, y: True  # For other operands nvcc's answer is no guide.


class Family(NamedTuple):
    type: str
    operands: str  # "one" gives `x` many edge values. "pairs" crosses fewer, in `x` and `y`.
    expressions: dict
    flags: tuple = ()


def exact(*groups):
    return {expression: 0 for group in groups for expression in group}


def calls(names, operands, suffix=""):
    return [f"{name}{suffix}({operands})" for name in names.split()]


def bounded(table, operands, single):
    """Entries are `name:ulps` in float, then in double."""
    entries = [entry.split(":") for entry in table.split()]
    return {f"{n}{'f' * single}({operands})": int(f if single else d) for n, f, d in entries}


UNARY = """exp:2:1 exp2:2:1 exp10:2:1 expm1:1:1 log:1:1 log2:1:1 log10:2:1 log1p:1:1 sin:2:2 cos:2:2
tan:4:2 sinpi:1:2 cospi:1:2 asin:2:2 acos:2:2 atan:2:2 sinh:3:2 cosh:2:1 tanh:2:1 asinh:3:3
acosh:4:3 atanh:3:2 erf:2:2 erfc:4:5 erfinv:2:5 erfcinv:4:6 erfcx:4:4 normcdf:5:5 normcdfinv:5:8
tgamma:5:10 cbrt:1:1 rcbrt:1:1 rsqrt:2:1 cyl_bessel_i0:6:6 cyl_bessel_i1:6:6 sqrt:0:0 logb:0:0
ilogb:0:0 ceil:0:0 floor:0:0 trunc:0:0 round:0:0 rint:0:0 nearbyint:0:0 lrint:0:0 lround:0:0
llrint:0:0 llround:0:0 fabs:0:0"""
BINARY = """pow:4:2 atan2:3:2 hypot:3:2 rhypot:2:1 fmod:0:0 remainder:0:0 fdim:0:0 fmin:0:0 fmax:0:0
copysign:0:0 nextafter:0:0"""


def unary_maths(real):
    single = real == "float"
    f = "f" * single
    # NVIDIA's jn is NaN near 0.
    bessel = Error(
        9, 2.2e-6 if single else 5e-12, lambda x, y: ~((abs(x) < 1e-15) | (abs(x) > 1e6))
    )
    return Family(
        real,
        "one",
        {
            **bounded(UNARY, "x", single),
            f"lgamma{f}(x)": Error(6, 1e-6 if single else 2e-15),
            **dict.fromkeys(calls("j0 j1 y0 y1", "x", f) + calls("jn yn", "2, x", f), bessel),
            f"(sincos{f}(x, &s, &t), s)": 2,
            f"(sincos{f}(x, &s, &t), t)": 2,
            f"(sincospi{f}(x, &s, &t), s)": 2,
            f"(sincospi{f}(x, &s, &t), t)": 2,
            **{f"pow{f}(x, {y})": 4 for y in ("2", "3", "-1", "0.5f")},
            **{f"pow{f}({base}, x)": 4 for base in (2, 10)},
            **exact(
                [f"frexp{f}(x, &n)", f"(frexp{f}(x, &n), n)"],
                [f"modf{f}(x, &s)", f"(modf{f}(x, &s), s)"],
                [f"ldexp{f}(x, {n})" for n in (-1030, -130, 5)],
                [f"scalbn{f}(x, 200)", f"scalbln{f}(x, -1l << 40)"],
                [f"!!{call}" for call in calls("isnan isinf isfinite signbit", "x")],
            ),
        },
    )


def binary_maths(real):
    single = real == "float"
    f, letter = "f" * single, real[0]
    fused = "__fmaf" if single else "__fma"
    return Family(
        real,
        "pairs",
        {
            **bounded(BINARY, "x, y", single),
            **bounded("norm3d:3:2 rnorm3d:2:1", "x, y, z", single),
            **bounded("norm4d:3:2 rnorm4d:2:1", "x, y, z, x", single),
            **bounded("norm:3:3 rnorm:3:3", "3, all", single),
            **exact(
                ["x + y", "x - y", "x * y", "x / y", "x * y + z", "min(x, y)", "max(x, y)"],
                [f"fma{f}(x, y, z)", f"remquo{f}(x, y, &n)", f"(remquo{f}(x, y, &n), n % 8)"],
                [f"__{letter}{op}_{m}(x, y)" for op in ("add", "sub", "mul", "div") for m in MODES],
                [f"{fused}_{m}(x, y, z)" for m in MODES],
                [f"__{letter}add_rn(__{letter}mul_rn(x, y), z)", f"__{letter}add_rn(x * y, z)"],
                [f"__{letter}mul_rn(x, y) + z"],
                [f"__fmaf_ieee_{m}(x, y, z)" for m in MODES * single],
                atomics("Add Exch" if single else "Add"),
            ),
        },
    )


def atomics(names):
    """What each leaves in global and in shared memory, where `x` was."""
    return [
        f"(*{cell} = x, atomic{name}({cell}, y), *{cell})"
        for name in names.split()
        for cell in ("global", "shared")
    ]


def conversions(real):
    other = [f"__double2float_{m}(x)" for m in MODES] + ["float(x)", "__double2half(x)"]
    other += calls("__double2bfloat16 __double2hiint __double2loint", "x")
    if real == "float":
        other = [f"__float2{small}_{m}(x)" for small in ("half", "bfloat16") for m in MODES]
        other += ["double(x)", "__saturatef(x)", "__frsqrt_rn(x)"]
    return Family(
        real,
        "one",
        exact(
            [f"({integer})x" for integer in INTEGERS],
            ["min(max((int)x, 0), 255)", "(int)(unsigned char)x", "(int)(short)x", "(int)-x"],
            [f"__{real}2{word}_{m}(x)" for word in WORDS for m in MODES],
            [f"__{real[0]}{op}_{m}(x)" for op in ("rcp", "sqrt") for m in MODES],
            other,
            [
                f"__nv_cvt_{real}_to_e8m0(x, __NV_{limit}, cudaRound{way})"
                for limit in ("NOSAT", "SATFINITE")
                for way in ("Zero", "PosInf")
            ],
        )
        | {  # Which NaN it gives depends on the source's type.
            f"__nv_cvt_{real}_to_fp8(x, __NV_{limit}, __NV_{format})": Error(
                0, 0, lambda x, y: x == x
            )
            for limit in ("NOSAT", "SATFINITE")
            for format in ("E4M3", "E5M2")
        },
    )


QUICK = {
    "__expf(x)": 110,
    "__exp10f(x)": 115,
    "__logf(x)": Error(3, 2**-21),
    "__log2f(x)": Error(2, 2**-22),
    "__log10f(x)": Error(3, 2**-24),
    "__sinf(x)": Error(2, 2**-19, lambda x, y: abs(x) < 10),
    "__cosf(x)": Error(2, 2**-19, lambda x, y: abs(x) < 10),
    "__tanf(x)": Error(8, 2**-19, lambda x, y: abs(x) < 1.1),
    "__tanhf(x)": Error(2**13, 2**-126),
    "(__sincosf(x, &s, &t), s + 2 * t)": Error(2, 2**-18, lambda x, y: abs(x) < 10),
}
QUICK_PAIRS = {"__powf(x, y)": 400, "__fdividef(x, y)": 2}


def under(*flags):
    """What the flags of precision change, and what they must leave alone."""
    quick = "--use_fast_math" in flags
    plain = ["x + y", "x - y", "x * y", "x * y + z", "fmaf(x, y, z)", "x < y", "x == y", "x != 0"]
    plain += calls("fminf fmaxf copysignf __fadd_rn __fmul_rn __fmul_ru __fdiv_rn", "x, y")
    plain += calls("ceilf floorf double __float2int_ru __fsqrt_rn __saturatef", "x")
    plain += ["float(double(x) * y)", "double(x) / 10", "(x + y) - y", "(x + 1e7f) - 1e7f"]
    plain += ["x", "x * 0", "x - x", "!!isnan(x)", "!!isinf(x)", "x != x"]
    plain += ["double(x) * 0.1 - double(y) / 10", *atomics("Add")]
    # nvcc flushes these too, and LLVM leaves that to whatever uses the result.
    sign_only = Error(0, 0, lambda x, y: (x == 0) | ~(abs(x) < 2.0**-126))
    rough = {
        "-x": sign_only,
        "fabsf(x)": sign_only,
        "x / y": 2 * (quick or "-prec-div=false" in flags),
        "1 / x": 1 * (quick or "-prec-div=false" in flags),
        "sqrtf(x)": 1 * (quick or "-prec-sqrt=false" in flags),
        "rsqrtf(x)": 2,
        "exp2f(x)": 2,
        "expf(x)": QUICK["__expf(x)"] if quick else 2,
        "logf(x)": QUICK["__logf(x)"] if quick else 1,
        "sinf(x)": QUICK["__sinf(x)"] if quick else 2,
        "tanhf(x)": QUICK["__tanhf(x)"] if quick else 2,
        "powf(x, y)": QUICK_PAIRS["__powf(x, y)"] if quick else 4,
        "powf(x, 2)": QUICK_PAIRS["__powf(x, y)"] if quick else 4,
    }
    return Family("float", "pairs", exact(plain) | rough, flags)


def small_floats(name):
    """The families of half or bfloat16."""
    type = "__half" if name == "half" else "__nv_bfloat16"
    words = ["short", "ushort", *WORDS]
    one = exact(
        [f"__{name}2{word}_{m}(x)" for word in words for m in MODES],
        [f"({integer})x" for integer in INTEGERS],
        calls(f"__{name}2float __{name}2char_rz __{name}2uchar_rz __hisinf __hisnan", "x"),
        calls("hceil hfloor hrint htrunc __hneg __habs", "x"),
    )
    rough = calls("hsin hcos htanh hsqrt hrsqrt hrcp hexp hexp2 hexp10 hlog hlog2 hlog10", "x")
    one |= dict.fromkeys(rough, 1) | {"htanh_approx(x)": 2}
    orders = ["eq", "ne", "lt", "le", "gt", "ge"]
    pairs = exact(
        [f"__h{op}{how}(x, y)" for op in ("add", "sub", "mul") for how in ("", "_rn", "_sat")],
        calls("__hdiv __hmax __hmin __hmax_nan __hmin_nan", "x, y"),
        calls("__hfma __hfma_sat __hfma_relu", "x, y, z"),
        [f"__h{order}{u}(x, y)" for order in orders for u in ("", "u")],
        ["x + y", "x / y", "x < y", "x != y", "__hadd_rn(__hmul_rn(x, y), z)"],
        [f"{call}.{half}" for call in calls("__hcmadd __hfma2", "xy, yz, xy") for half in "xy"],
        calls("__hbeq2 __hbneu2 __hlt2_mask", "xy, yz"),
        atomics("Add"),
    )
    return {name: Family(type, "one", one), f"{name}_pairs": Family(type, "pairs", pairs)}


def shifts(*types):
    """Counts are any word, near the width, and the same for all threads."""
    counts = ["y", "(y & 127)", "(same + 32)", "(same + 64)", "(same - 1)"]
    return [f"({t})x {op} {count}" for t in types for op in ("<<", ">>") for count in counts]


def from_integers(words, targets):
    return [f"__{w}2{to}_{m}(x)" for w in words.split() for to in targets.split() for m in MODES]


PACKED = """add addss addus sub subss subus mins minu maxs maxu avgs avgu haddu absdiffs absdiffu
sads sadu cmpeq cmpne cmplts cmpltu cmples cmpleu cmpgts cmpgtu cmpges cmpgeu seteq setne setlts
setltu setles setleu setgts setgtu setges setgeu"""
SIGNED = ["s32", "s32_relu", "s16x2", "s16x2_relu"]

FAMILIES = {
    **{f"{real}_maths": unary_maths(real) for real in ("float", "double")},
    **{f"{real}_pairs": binary_maths(real) for real in ("float", "double")},
    **{f"{real}_conversions": conversions(real) for real in ("float", "double")},
    "quick": Family("float", "one", QUICK),
    "quick_pairs": Family("float", "pairs", QUICK_PAIRS | {"fdividef(x, y)": 0}),
    **small_floats("half"),
    **small_floats("bfloat16"),
    "words": Family(
        "unsigned",
        "pairs",
        exact(
            shifts("unsigned", "int"),
            ["(1u << y) - 1", "(unsigned char)(x << y)", "x >> y & 1"],
            ["x / y", "x % y", "(int)x / (int)y", "(int)x % (int)y", "x / same", "x % same"],
            calls("__popc __clz __ffs __brev __nv_bswap32 __nv_bswap16", "x"),
            ["abs((int)x)"],
            calls("__mul24 __umul24 __mulhi __umulhi __rhadd __uhadd __urhadd umin", "x, y"),
            ["__hadd((int)x, (int)y)", "min((int)x, y)", "max((int)x, (int)y)"],
            calls("__sad __usad __byte_perm", "x, y, z"),
            [f"__funnelshift_{way}(x, z, y)" for way in ("l", "r", "lc", "rc")],
            ["__fns(x, y % 32, (int)z % 8)"],
            calls("__dp4a __dp2a_lo __dp2a_hi", "x, y, z"),
            calls("__dp4a __dp2a_lo __dp2a_hi", "(int)x, (int)y, (int)z"),
            from_integers("int uint", "float half bfloat16"),
            from_integers("short ushort", "half bfloat16"),
            ["float(x)", "float((int)x)", "__int2double_rn(x)", "__uint2double_rn(x)"],
            atomics("Add Sub Min Max And Or Xor Inc Dec Exch"),
            ["(*global = x, atomicCAS(global, y, z), *global)"],
            [f"(*global = x, atomic{n}((int*)global, (int)y), *global)" for n in ("Min", "Max")],
        )
        | {"x << y | x >> (32 - y)": Error(0, 0, lambda x, y: y <= 32)},  # nvcc rotates.
    ),
    "packed": Family(
        "unsigned",
        "pairs",
        exact(
            [f"__v{name}{n}(x, y)" for name in PACKED.split() for n in (2, 4)],
            [f"__v{name}{n}(x)" for name in ("abs", "absss", "neg", "negss") for n in (2, 4)],
            [
                f"__vi{name}_{kind}(x, y, z)"
                for name in ("addmax", "addmin", "max3", "min3")
                for kind in (*SIGNED, "u32", "u16x2")
            ],
            [f"__vi{name}_{kind}(x, y)" for name in ("max", "min") for kind in SIGNED[1::2]],
            [
                text.format(f"__vib{name}_{sign}{kind}(x, y, {flags})")
                for name in ("max", "min")
                for sign in "su"
                for kind, flags in [("32", "&p"), ("16x2", "&p, &q")]
                for text in ("{}", "(q = false, {}, 2 * p + q)")
            ],
        ),
    ),
    "long_words": Family(
        "unsigned long long",
        "pairs",
        exact(
            shifts("unsigned long long", "long long"),
            ["(unsigned)x << y", "x << (int)y", "x / y", "x % y"],
            ["(long long)x / (long long)y", "(long long)x % (long long)y", "llabs(x)"],
            calls("__popcll __clzll __ffsll __brevll __nv_bswap64 float double", "x"),
            calls("__mul64hi __umul64hi llmin ullmax", "x, y"),
            ["float((long long)x)", "double((long long)x)"],
            from_integers("ll ull", "float double half bfloat16"),
            atomics("Add Min Max And Or Xor Exch"),
        ),
    ),
    # Operands that the compiler can see.
    "constants": Family(
        "float",
        "one",
        exact(
            [
                f"({integer})known({value})"
                for integer in INTEGERS[1:]
                for value in ("1e20f", "-3.f", "296.f", "70000.", "-1e20", "NAN", "(double)NAN")
            ],
            [f"{one} << known({n})" for one in ("1u", "1ull") for n in (32, 33, 64, -1)],
            [f"unsigned(x) >> known({n})" for n in (32, 33, -1)],
        ),
    ),
    "fast_math": under("--use_fast_math"),
    "ftz": under("-ftz=true"),
    "imprecise": under("-prec-div=false", "-prec-sqrt=false"),
    "unfused": under("-fmad=false"),
}

_PROLOGUE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>
typedef unsigned long long Word;
template <class T> __device__ T known(T value) { return value; }
template <class T> __device__ int pair(T, T) { return 0; }
__device__ __half2 pair(__half x, __half y) { return __half2(x, y); }
__device__ __nv_bfloat162 pair(__nv_bfloat16 x, __nv_bfloat16 y) { return __nv_bfloat162(x, y); }
template <class T>
__device__ Word letter(T) { return T(1) / 2 > 0 ? 'f' : T(-1) < T(1) ? 'i' : 'u'; }
__device__ Word letter(bool) { return 'u'; }
__device__ Word letter(__half) { return 'f'; }
__device__ Word letter(__nv_bfloat16) { return 'b'; }
// Each operand is read afresh, so that no expression shares work with another.
template <class T> __device__ T operand(const Word* words, int thread) {
  const Word word = words[thread];
  T value;
  memcpy(&value, &word, sizeof value);
  return value;
}
// A row ends with the type of its values: a letter and a size.
template <class T> __device__ void put(Word* row, int thread, T value) {
  Word word = 0;
  memcpy(&word, &value, sizeof value);
  row[thread] = word, row[THREADS] = letter(value) << 8 | sizeof value;
}
#define ROW(number, ...) {                                                          \\
  const T x = operand<T>(operands, thread), y = operand<T>(operands + THREADS, thread), \\
          z = operand<T>(operands + 2 * THREADS, thread), all[3] = {x, y, z};       \\
  const auto xy = pair(x, y), yz = pair(y, z);                                      \\
  T s, t; int n = 0; bool p, q;                                                     \\
  put(results + number * (THREADS + 1), thread, __VA_ARGS__);                       \\
}
"""


def kernel_source(name, type, expressions):
    """A kernel of THREADS threads in blocks of any shape. `same` is 0."""
    rows = "\n".join(f"ROW({row}, {text})" for row, text in enumerate(expressions))
    return f"""
    extern "C" __global__ void {name}(Word* results, const Word* operands, Word* cells, int same) {{
      typedef {type} T;
      __shared__ Word shared_cells[THREADS];
      const int thread = (blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
      if (thread >= THREADS) return;
      T *global = (T*)(cells + thread), *shared = (T*)(shared_cells + thread);
      {rows}
    }}"""


def source(kernels):
    return f"#define THREADS {THREADS}\n{_PROLOGUE}" + "".join(kernels)
