"""Corners of C++ whose IR is unlike the rest. Each gives `out[t]` from `t` and `n`, which is 3."""

import numpy as np
import pytest

import anyhip as hip

T = np.arange(40)
TABLE = np.arange(2000) * 7 % 1001
PRELUDE = f"""
typedef float quad __attribute__((ext_vector_type(4)));
struct Wide {{ long part[9]; }};
struct __attribute__((packed)) Packed {{ char tag; int value; }};
struct Base {{ int v; __device__ Base(int); __device__ virtual ~Base() {{}} }};
__device__ Base::Base(int v) : v(v) {{}}
__device__ const short table[] = {{{", ".join(map(str, TABLE))}}};
__device__ const char *words[] = {{"] [ @x \\" asm ", "{{"}};
__device__ Packed packed[2] = {{{{1, 10}}, {{2, 20}}}};
__device__ int größe = 5;
__device__ Wide descend(Wide w, int depth) {{
  w.part[depth] += depth;
  if (depth) w.part[8] += 2 * descend(w, depth - 1).part[depth - 1];
  return w;
}}
"""
MANTISSA, EXPONENT = np.frexp(T + 1)
CASES = {
    """quad q = {1, 2, 3, 4};
    for (int k = 0; k < n; k++) q = q.yzwx + (float)t;
    r = q[t & 3];""": (T + 3) % 4 + 1 + 3 * T,
    "r = ((__int128)t << 70) / n >> 68;": 4 * T // 3,
    "Wide w = {}; w.part[t % 2] = t; r = descend(w, t % 2).part[8] + w.part[1];": T % 2 * T,
    "r = table[t * 41] + words[t & 1][0] + größe;": TABLE[T * 41] + 98 + T % 2 * 30,
    "r = packed[t & 1].value + packed[n - 2].tag;": 10 * (T % 2) + 12,
    """int *p = (int *)__builtin_alloca(4 * (n + t));
    p[t] = t;
    __syncthreads();
    r = p[t + n - 3];""": T,
    "int e; r = frexpf(t + 1, &e) * 64; r += e;": MANTISSA * 64 + EXPONENT,
    "r = __builtin_mul_overflow(t << 25, n, &r) ? -1 : r >> 25;": np.where(T > 21, -1, 3 * T),
    "_Complex float z = {(float)t, 1}; z *= z; r = __real__ z + __imag__ z;": T * T - 1 + 2 * T,
    "long double x = t; r = x * n;": 3 * T,
    "Base *b = new Base(t); r = b->v; delete b;": T,
    "r = (float)((__bf16)t + (__bf16)n) + (double)(_Float16)(t * 0.5);": T + 3 + T // 2,
    """switch (t % 7) {
      case 0: r = 9; break;
      case 1: r = 4; break;
      case 5: r = n;
    }""": np.array([9, 4, 0, 0, 0, 3, 0])[T % 7],
    "bool seen[8] = {}; seen[t % 8] = true; r = seen[n];": T % 8 == 3,
    "r = 7 / (t * (n - 3)) * (n - 3) + __builtin_bswap32(t << 24);": T,
}


@pytest.mark.parametrize("way", ["native", "avx2"])
@pytest.mark.parametrize("number", range(len(CASES)))
def test_construct(device, lower_as, way, number):
    lower_as(way)
    kernels = "".join(
        f"__global__ void k{index}(int n, int *out) {{"
        f"int t = threadIdx.x, r = 0; {text} out[t] = r; }}\n"
        for index, text in enumerate(CASES)
    )
    out = hip.zeros(T.size, "i4")
    hip.compile(PRELUDE + kernels).kernel(f"k{number}")[1, T.size](3, out)
    text, expected = list(CASES.items())[number]
    np.testing.assert_array_equal(out.numpy(), expected, text)


def test_a_very_long_kernel(device):
    """It is compiled with fewer passes, and its blocks are cut short."""
    lines = "".join(f"r = r * 3 + in[t + {line}];" for line in range(2000))
    source = f"""__global__ void k(const unsigned *in, unsigned *out) {{
      unsigned t = threadIdx.x, r = 0; {lines} out[t] = r; }}"""
    values, out = np.arange(2040, dtype="u4") ** 2, hip.zeros(T.size, "u4")
    hip.compile(source).kernel("k")[1, T.size](hip.array(values), out)
    expected = np.zeros(T.size, "u4")
    for line in range(2000):
        expected = expected * 3 + values[T + line]
    np.testing.assert_array_equal(out.numpy(), expected)


def test_a_fused_sum_of_halves_rounds_once(device):
    """Small addends break the ties of many of these products, and a float would lose them."""
    chance = np.random.default_rng(0)
    a, b = (chance.integers(-127, 128, 4096).astype("f2") for _ in range(2))
    c = (chance.integers(-2, 3, 4096) * 2.0 ** chance.integers(-24, 4, 4096)).astype("f2")
    source = """__global__ void k(const _Float16 *a, const _Float16 *b, _Float16 *c) {
      int i = blockIdx.x * 256 + threadIdx.x; c[i] = __builtin_fmaf16(a[i], b[i], c[i]); }"""
    out = hip.array(c)
    hip.compile(source).kernel("k")[16, 256](hip.array(a), hip.array(b), out)
    np.testing.assert_array_equal(out.numpy(), (a.astype("f8") * b + c).astype("f2"))


@pytest.mark.parametrize(
    ("index", "last"),
    [("first + t", 2**32 - 1), ("first + 39 - t", 2**32 - 1), ("int(first + 39 - t)", 2**31 - 1)],
)
def test_the_last_elements_that_a_32_bit_index_reaches(device, index, last):
    """The array stands for the end of a huge one. Threads whose index has wrapped do nothing."""
    source = f"""__global__ void k(int *end, long shift, unsigned first, unsigned count) {{
      unsigned t = threadIdx.x;
      if (unsigned({index}) - first < count) (end - shift)[{index}] = 1; }}"""
    out, first = hip.zeros(T.size, "i4"), last - 20
    hip.compile(source).kernel("k")[1, T.size](out, first, first, 21)
    np.testing.assert_array_equal(out.numpy(), T < 21)


@pytest.mark.parametrize("repeats", [1, 60])
def test_some_lanes_move_their_records(device, repeats):
    """A long kernel does that by a call, and a short one in line."""
    swap = "{ int4 v = p[t]; p[t] = p[t + 40]; v.y += v.w; p[t + 40] = v; } __threadfence_block();"
    source = f"""__global__ void k(int4 *p) {{
      int t = threadIdx.x; if (t % 7 != 2) {{ {swap * repeats} }} }}"""
    expected = np.arange(320, dtype="i4").reshape(2, 40, 4)
    out, moving = hip.array(expected), T % 7 != 2
    hip.compile(source).kernel("k")[1, T.size](out)
    for _ in range(repeats):
        expected[0, moving, 1] += expected[0, moving, 3]
        expected[:, moving] = expected[::-1, moving]
    np.testing.assert_array_equal(out.numpy(), expected)


@pytest.mark.parametrize(("step", "run"), [(4, 1), (4, 8), (-4, 1), (12, 1), (12, 4), (0, 1)])
def test_a_step_in_bytes_that_is_narrowed_to_32_bits(device, step, run):
    """The second index is the thread's own only if `run` is 1, as the running code finds."""
    source = """__global__ void f(const char* data, long step, int run, int* out) {
        for (long i = threadIdx.x; i < 100; i += blockDim.x) {
            const long j = (i >> __popc(run - 1)) * run + (i & run - 1) / 2;
            out[i] = *(int*)(data + int(step) * int(i)) + 1000 * *(int*)(data + int(step) * int(j));
        }
    }"""
    data, out, i = hip.array(np.arange(600, dtype="i4")), hip.zeros(100, "i4"), np.arange(100)
    hip.compile(source).kernel("f")[1, 64](hip.Array(data.buffer, 4, "i1", 1200), step, run, out)
    j = i // run * run + i % run // 2
    assert (out.numpy() == 300 + step // 4 * i + 1000 * (300 + step // 4 * j)).all()
