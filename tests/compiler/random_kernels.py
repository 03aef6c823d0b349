"""Seeded kernels whose results CUDA defines, however their threads are scheduled.

They branch, loop, leave early, and exchange values through barriers, warp operations, a table
of functions and warps that run in step. Each warp operation names exactly the lanes that take part.
"""

import random
from math import prod

INPUTS = 1 << 14
OUTPUTS = 12  # Words for each thread, before its records.
RECORD_WORDS = 12  # For each thread.
BLOCKS = [
    (64, 1, 1),
    (96, 1, 1),
    (50, 1, 1),
    (16, 4, 1),
    (8, 3, 2),
    (20, 3, 1),
    (32, 2, 2),
    (3, 7, 1),
    (2, 1, 1),
    (1, 40, 1),
    (4, 8, 2),
    (12, 5, 1),
    (16, 3, 1),
    (1, 1, 1),
    (10, 1, 1),
    (2, 16, 1),
    (8, 8, 1),
]

_TEMPLATE = """
template <class T, int N> struct Pack {{ T v[N]; }};
typedef unsigned short quad __attribute__((ext_vector_type(4)));
__device__ unsigned twice(unsigned v) {{ return 2 * v; }}
__device__ unsigned steps(unsigned v) {{ return v % 8 ? 3 * steps(v - 1) ^ v : threadIdx.x; }}
__device__ unsigned count(unsigned v) {{ return v + __syncthreads_count(v & 1); }}
__device__ unsigned first(unsigned v) {{
  __shared__ unsigned sum;
  sum = 0, __syncthreads(), atomicAdd(&sum, v), __syncthreads(), v = sum, __syncthreads();
  return v;
}}
__device__ unsigned (*table[])(unsigned) = {{twice, steps, count, first}};
extern "C" __global__ void {name}(const unsigned *in, unsigned *out, unsigned *counts, int u) {{
  __shared__ unsigned s[128];
  __shared__ volatile unsigned w[128];
  const unsigned n = blockDim.x * blockDim.y * blockDim.z, all = n * gridDim.x;
  {coordinates}
  unsigned *records = out + {outputs} * all;
  unsigned a = in[i], b = t, c = u, d = in[g], p[6] = {{}};
  unsigned m0 = {first_mask};
  {start}
  {body}
  {finish}
}}
"""
# Kernels that see only a joined number run with longer rows than their blocks have.
_COORDINATES = {
    "any": """const int x = threadIdx.x, y = threadIdx.y, g = blockIdx.x;
  const int t = x + blockDim.x * (y + blockDim.y * threadIdx.z);
  const unsigned i = g * n + t;""",
    "plane": """const int x = threadIdx.x + blockDim.x * threadIdx.y;
  const int y = threadIdx.z, g = blockIdx.x;
  const int t = x + blockDim.x * blockDim.y * y;
  const unsigned i = g * n + t;""",
    "grid": """const int y = threadIdx.y + blockDim.y * threadIdx.z, g = u;
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned i = y * blockDim.x * gridDim.x + x;
  const int t = i % n;""",
    "columns": """const int x = threadIdx.y, y = threadIdx.x, g = blockIdx.x;
  const int t = x + blockDim.y * (y + blockDim.x * threadIdx.z);
  const unsigned i = g * n + t;""",
}
_FINISH = """
out[i] = a; out[all + i] = b;
out[3 * all - 1 - i] = c + p[u % 6]; out[3 * all + 2 * i] = d + p[t % 6];
"""


class _Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.coordinates = self.pick("any", "any", "any", "plane", "grid", "columns")
        self.knows_warps = self.coordinates in ("any", "plane")
        self.shares = self.knows_warps and self.random.random() < 0.8
        self.warps = self.knows_warps and self.random.random() < 0.6
        self.calls, self.in_step = self.random.random() < 0.25, self.random.random() < 0.3
        self.own_pack, self.own_place = self.pack(), self.pick("i", "i", "all - 1 - i")
        self.counters = []
        self.names = 0

    def pick(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def number(self, low=0, high=40):
        return self.random.randint(low, high)

    def variable(self):
        return self.pick("a", "b", "c", "d")

    def index(self):
        """Below INPUTS, in the forms that programs use."""
        counter = self.pick("u", *self.counters)
        return self.pick(
            f"i + {self.number()}",
            f"{self.number(2, 5)} * i + {counter}",
            f"2000 - t + {counter}",
            f"{counter} * n + x",
            f"{counter} + {self.number()}",
            f"(size_t)i * 2 + {counter}",
            f"t / {self.pick(2, 16, 32)} + t % {self.pick(7, 16, 32)}",
            "i / (u + 20) * 64 + i % (u + 20)",
            f"i / (u + {self.pick(3, 40)})",
            f"min(max(t - 1, 0), 40) + {counter}",
            f"t ^ {self.pick(1, 16, 32)}",
            f"i * {self.pick('u', '(u > 2 ? 1 : u)', '(in[0] & 1)')} + {counter}",
            f"(i / (u + 17) + {self.number(0, 2)}) * (u + 17) + i % (u + 17)",
            lambda: f"({self.value(1)}) % {INPUTS}",
        )

    def value(self, depth=2):
        if not depth:
            leaves = ["t", "x", "i", "u", "y", "g", *self.counters]
            return f"(unsigned){self.pick(self.variable, self.variable, self.number, *leaves)}"
        left, right = self.value(depth - 1), self.value(self.number(0, depth - 1))
        return self.pick(
            f"({left} {self.pick('+', '-', '*', '^', '&', '|', '+')} {right})",
            f"({left} {self.pick('+', '-', '*', '^')} {right})",
            f"({left} {self.pick('>>', '<<')} {self.number(1, 6)})",
            f"({left} {self.pick('/', '%')} ({right} | 1))",
            f"(unsigned)((int){left} / (int)({right} % 64 + 2))",
            f"(unsigned)((unsigned long long){left} * {right} >> 17)",
            f"(unsigned)(((long long){left} - 3) {self.pick('/', '%')} ({right} + 1ll))",
            f"(unsigned)(0.5f * (float)({left} & 1023) + (float)({right} & 255))",
            f"{self.pick('min', 'max')}({left}, {right})",
            f"p[{self.pick(left, 'u', *self.counters)} % 6]",
            f"(t > 0 ? in[i - 1] : {left})",
            lambda: f"({self.condition()} ? {left} : {right})",
            lambda: f"in[{self.index()}]",
            lambda: f"(unsigned)((const {self.pick('short', 'signed char')} *)in)[{self.index()}]",
        )

    def condition(self):
        return self.pick(
            f"(t {self.pick('<', '>=', '==', '>')} {self.pick(0, 5, 16, 31, 32, 45)})",
            f"(t / 32 == {self.number(0, 1)})",
            f"(x % {self.pick(2, 3, 32)} == 0)",
            f"({self.variable()} & {1 << self.number(0, 4)})",
            f"({self.value(0)} < {self.value(0)})",
            self.uniform_condition,
        )

    def uniform_condition(self):
        return self.pick(f"(u > {self.number(0, 6)})", "(g & 1)", "(in[u] & 4)")

    def fresh(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def vote(self, mask, predicate):
        return f"__ballot_sync({mask}, {predicate})" if self.warps else "0"

    def block(self, depth, mask, together, in_loop=False):
        """`together`: the whole block comes here, but for threads that have returned."""
        statements = (
            self.statement(depth, mask, together, in_loop) for _ in range(self.number(2, 4))
        )
        return "{\n" + "\n".join(statements) + "\n}"

    def statement(self, depth, mask, together, in_loop):
        target = self.variable()
        choices = [lambda: f"{target} {self.pick('=', '+=', '^=')} {self.value()};"] * 3
        choices += [
            lambda: f"p[{self.value(0)} % 6] += {self.value(1)};",
            lambda: f"out[{self.number(5, OUTPUTS - 1)} * all + i] += {self.value(1)};",
            lambda: self.read_record(target),
            self.write_record,
            lambda: f"atomicAdd(&counts[{self.pick('0', 't % 4', 'u')}], {self.value(1)});",
            lambda: f"atomicMax(&counts[{self.pick('8', '9 + x % 3')}], {self.value(1)});",
        ]
        if together:
            choices += [
                lambda: (
                    f"__syncthreads(); s[t] = {self.value(1)}; __syncthreads();"
                    f"{target} += s[{self.pick('n - 1 - t', '0', 't / 2', 'a % n')}];"
                ),
                lambda: f"{target} += __syncthreads_count({self.condition()});",
            ]
        if self.calls:
            which = f"{self.pick('u', 'g')} % 4" if together else f"{self.value(0)} % 2"
            choices.append(lambda: f"{target} += table[{which}]({self.value(1)});")
        if self.in_step and together:
            choices += [lambda: self.exchange_in_step(target)] * 2
        if self.warps:
            choices += [lambda: self.warp_operation(target, mask)] * 3
        if depth:
            choices += [lambda: self.branch(depth - 1, mask, together, in_loop)] * 3
            choices += [lambda: self.loop(depth - 1, mask, together)] * 2
        if depth and not self.warps:
            choices.append(lambda: self.switch(depth - 1, in_loop))
        if in_loop and not (self.warps or together):
            choices.append(lambda: f"if {self.condition()} {self.pick('break', 'continue')};")
        if self.random.random() < 0.05:
            return f"if ({self.condition()} && {self.condition()}) {{ {_FINISH} return; }}"
        return self.pick(*choices)

    def pack(self):
        element, size = self.pick(("char", 1), ("short", 2), ("int", 4), ("int", 4), ("long", 8))
        count = self.number(2, 6)
        return f"Pack<unsigned {element}, {count}>", count, count * size

    def read_record(self, target):
        (pack, count, _), name = self.pack(), self.fresh("record")
        place = self.pick("i", "i", "i + u", "2 * i", f"{self.value(0)} % 300")
        if self.random.random() < 0.2:
            vector = f"((const quad *)in)[{place}]"
            return f"{target} += __builtin_bit_cast(long, {vector}.wzxy * {vector} >> 1) >> 9;"
        fields = " + ".join(f"{n + 1}u * {name}.v[{n}]" for n in range(count) if self.number(0, 4))
        return f"auto {name} = ((const {pack} *)in)[{place}]; {target} += {fields or 0};"

    def write_record(self):
        """Records of different sizes would overlap other threads', so a kernel has one size."""
        pack, count, _ = self.own_pack
        own = f"(({pack} *)records)[{self.own_place}]"
        if self.random.random() < 0.3:
            return f"{own} = ((const {pack} *)in)[i + u];"
        return "".join(f"{own}.v[{n}] += a + {n} * b;" for n in range(count) if self.number(0, 6))

    def exchange_in_step(self, target):
        """Lanes of one warp read each other's words, and only the barrier brings them together."""
        other = self.pick("t ^ 1", "t ^ 21", "t / 32 * 32", "t | 31", "t ^ a % 32")
        own, sent = self.fresh("own"), self.value(1)
        return (
            f"unsigned {own} = {sent}; __syncthreads(); w[t] = {own};"
            f"w[t] = w[min((unsigned)({other}), n - 1)] + 1; {target} += w[min(t ^ 9u, n - 1)];"
        )

    def warp_operation(self, target, mask):
        live, source = self.fresh("live"), self.fresh("source")
        wanted = self.pick("t % 32 + 1", "t ^ 4", "t - 2", "3", "u", self.value(1))
        return self.pick(
            f"unsigned {live} = __ballot_sync({mask}, 1), {source} = ({wanted}) & 31;"
            f"if (!({live} >> {source} & 1)) {source} = __ffs({live}) - 1;"
            f"{target} += __shfl_sync({mask}, {self.value(1)}, {source});",
            f"{target} ^= __ballot_sync({mask}, {self.condition()});",
            f"{target} += __match_any_sync({mask}, {self.value(0)} % 3);",
            f"{target} += __all_sync({mask}, {self.condition()});",
        )

    def branch(self, depth, mask, together, in_loop):
        uniform = self.random.random() < 0.3
        taken, then, otherwise = self.fresh("taken"), self.fresh("m"), self.fresh("m")
        condition = self.uniform_condition() if uniform else self.condition()
        text = f"bool {taken} = {condition};"
        text += f"unsigned {then} = {self.vote(mask, taken)}, {otherwise} = {mask} & ~{then};"
        # A lane may leave a loop only if no barrier is in it.
        context = together and uniform, in_loop and not together
        text += f"if ({taken}) {self.block(depth, then, *context)}"
        if self.random.random() < 0.5:
            text += f" else {self.block(depth, otherwise, *context)}"
        return text

    def switch(self, depth, in_loop):
        cases = [
            f"case {value}: {self.block(depth, '0', False)} {self.pick('break;', 'break;', '')}"
            for value in self.random.sample(range(5), 3)
        ]
        return f"switch ({self.value(1)} % 5) {{ {' '.join(cases)} }}"

    def loop(self, depth, mask, together):
        uniform = self.random.random() < 0.4
        counter, limit, inner = self.fresh("k"), self.fresh("limit"), self.fresh("m")
        count = self.pick("u", "g + 1") if uniform else f"{self.value(1)} % 5"
        start, step = "0", "1"
        if not uniform and self.random.random() < 0.3:
            start, step, count = "i", "gridDim.x * n", "900"
        self.counters.append(counter if step == "1" else f"({counter} % 8)")
        body = self.block(depth, inner, together and uniform, in_loop=True)
        self.counters.pop()
        test = f"{counter} < {limit}"
        return (
            f"for (unsigned {counter} = {start}, {limit} = {count}, {inner} = {mask};"
            f"({inner} = {self.vote(inner, test)}, {test}); {counter} += {step}) {body}"
        )


_PLAIN_TEMPLATE = """
template <class T, int N> struct Pack {{ T v[N]; }};
extern "C" __global__ void {name}(const unsigned *in, unsigned *out, unsigned *counts, int u) {{
  const int x = blockIdx.{a} * blockDim.{a} + threadIdx.{a}, w = gridDim.{a} * blockDim.{a};
  const int y = (blockIdx.{b} * blockDim.{b} + threadIdx.{b}) * gridDim.{c} * blockDim.{c}
      + blockIdx.{c} * blockDim.{c} + threadIdx.{c};
  const int all = w * gridDim.{b} * blockDim.{b} * gridDim.{c} * blockDim.{c};
  const int one = in[0] % 4 ? 1 : u - 1, m = {divisor};
  unsigned a = u;
  {header} {{
    {body}
    out[i] = a;
  }}
}}
"""
PLAIN_WORDS = 66  # For each item: a result, a spare word, and room for two records.
PLAIN_GRIDS = [(3, 1, 1), (5, 7, 1), (2, 19, 2), (1, 2, 18), (37, 2, 1), (1, 1, 1)]


class _PlainGenerator(_Generator):
    """Short kernels in which each item is computed by itself, from awkward indices and records."""

    def index(self):
        return self.pick(
            "i % m",
            "i / m",
            "i / m * (m + 3) + i % m",
            "i / m % 5 * 64 + i % m",
            "i % (2 * m) / m + i / (m * m)",
            "(i - 40) / m + (i - 40) % m + 200",
            "(2 * i + u) % (unsigned)m",
            "(size_t)i % m + (size_t)i / m",
            "(0x7ffffff0u + i) % m + (0xffffffe0u + i) / m % 64",
            "i % 70 + i / 100",
            "i * one + u",
            "(size_t)i * (u - 1)",
            "x * one + y",
            "in[i] % 999",
        )

    def read(self):
        array = self.pick("in", "in", "in", "((const short *)in)", "((const unsigned char *)in)")
        text = f"a = 3 * a + {array}[{self.index()}];"
        one, other = (self.pick("||", "&&") for _ in range(2))
        test = f"(float)in[k] > 2e9f {one} ((float)in[k] < 1e9f * u {other} k / 3 <= a % 64)"
        step = self.pick("blockDim.x", "64", "m")
        sweep = f"for (int k = x; k < m + 150; k += {step}) if ({test}) a += k; else a ^= in[k];"
        guarded = f"if (i % {self.number(2, 50)}) {{ {self.pick(text, sweep)} }}"
        return self.pick(text, text, text, guarded, sweep, "a += (int)a / -m;")

    def record(self):
        """Each item has 256 bytes. Its source may be its target, or overlap that."""
        element = self.pick("unsigned char", "unsigned short", "unsigned", "float", "unsigned long")
        count = self.pick(2, 3, 4, 4, 5, 6, 8, 16)
        places = f"auto *to = ({element} *)(out + 2 * all) + i * {count + self.pick(0, 0, 0, 1)};"
        outside = f"(const {element} *)in + i * {count}"
        source = self.pick(outside, outside, "to", f"u > 2 ? {outside} : to")
        if count <= 8 and self.random.random() < 0.3:
            places = f"auto *to = ({element} *)(out + 2 * all) + i * {2 * count};"
            source = f"to + in[0] % {count + 1}"
        own, other = "to[k]", f"from[{self.pick('k', 'k', 'k', '0', f'(k + 1) % {count}')}]"
        if element == "float":  # Exact, and never NaN.
            value = f"(float)(__float_as_uint({other}) >> 24) * (k + u) + 1"
        else:
            value = self.pick(
                f"{own} + {other}",
                f"{other} * (u + k) ^ {own}",
                f"{own} > {other} ? {own} - 1 : {other} >> 1",
                f"{other} + ({element})a",
            )
        loop = f'_Pragma("unroll") for (int k = 0; k < {count}; ++k)'
        work = self.pick(
            f"{loop} to[k] = {value};",
            f"Pack<{element}, {count}> p; {loop} p.v[k] = {value}; {loop} to[k] = p.v[k];",
        )
        guard = self.pick("true", "true", "in[i] & 3", "x % 40 < 30")
        return f"{places} const {element} *from = {source}; if ({guard}) {{ {work} }}"


def plain_kernel(seed):
    """The source of the kernel `random_<seed>`, and a grid and a block shape to run it with."""
    generator = _PlainGenerator(seed)
    pick, body = generator.pick, [generator.read() for _ in range(generator.number(0, 3))]
    if not body or generator.random.random() < 0.4:
        body.insert(generator.number(0, len(body)), generator.record())
    axes = pick("xyz", "xyz", "xyz", "yxz", "yzx", "zyx")
    source = _PLAIN_TEMPLATE.format(
        name=f"random_{seed}",
        **dict(zip("abc", axes, strict=True)),
        divisor=pick("u + 40", "16 * u", "u", "w", "u + 1000"),
        header=pick(
            "const int i = y * w + x;",
            "if (const int i = y * w + x; i < all - u)",
            "if (!y) for (int i = x; i < all; i += w)",
        ),
        body="\n".join(body),
    )
    grid = generator.random.choice(PLAIN_GRIDS)
    fitting = [block for block in BLOCKS if prod(block) * prod(grid) * 32 <= 8 * INPUTS]
    return source, grid, generator.random.choice(fitting)


def kernel(seed):
    """The source of the kernel `random_<seed>`, and a block shape to run it with."""
    generator = _Generator(seed)
    body = "".join(generator.block(depth, "m0", generator.shares) for depth in (3, 2))
    first_mask = "n - t / 32 * 32 >= 32 ? ~0u : (1u << n % 32) - 1"
    source = _TEMPLATE.format(
        name=f"random_{seed}",
        coordinates=_COORDINATES[generator.coordinates],
        outputs=OUTPUTS,
        start="s[t] = w[t] = a;" * generator.shares,
        first_mask=first_mask,
        body=body,
        finish=_FINISH,
    )
    return source, generator.random.choice(BLOCKS)
