"""Seeded kernels whose results CUDA defines, however their threads are scheduled.

They branch, loop, leave early, and exchange values through barriers and warp operations. Each
warp operation names exactly the lanes that take part.
"""

import random

INPUTS = 1 << 14
OUTPUTS = 12  # Words for each thread.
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
]

_TEMPLATE = """
extern "C" __global__ void {name}(const unsigned *in, unsigned *out, unsigned *counts, int u) {{
  __shared__ unsigned s[128];
  const unsigned n = blockDim.x * blockDim.y * blockDim.z, all = n * gridDim.x;
  const int x = threadIdx.x, t = x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  const unsigned i = blockIdx.x * n + t;
  unsigned a = in[i], b = t, c = u, d = in[blockIdx.x], p[6] = {{}};
  unsigned m0 = {first_mask};
  s[t] = a;
  {body}
  {finish}
}}
"""
_FINISH = """
out[i] = a; out[all + i] = b;
out[3 * all - 1 - i] = c + p[u % 6]; out[3 * all + 2 * i] = d + p[t % 6];
"""


class _Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.warps = self.random.random() < 0.5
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
            lambda: f"({self.value(1)}) % {INPUTS}",
        )

    def value(self, depth=2):
        if not depth:
            leaves = ["t", "x", "i", "u", "threadIdx.y", "blockIdx.x", *self.counters]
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
        return self.pick(f"(u > {self.number(0, 6)})", "(blockIdx.x & 1)", "(in[u] & 4)")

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
        count = self.pick("u", "blockIdx.x + 1") if uniform else f"{self.value(1)} % 5"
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


def kernel(seed):
    """The source of the kernel `random_<seed>`, and a block shape to run it with."""
    generator = _Generator(seed)
    body = generator.block(3, "m0", True) + generator.block(2, "m0", True)
    first_mask = "n - t / 32 * 32 >= 32 ? ~0u : (1u << n % 32) - 1"
    source = _TEMPLATE.format(
        name=f"random_{seed}", first_mask=first_mask, body=body, finish=_FINISH
    )
    return source, generator.random.choice(BLOCKS)
