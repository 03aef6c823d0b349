"""Evaluate many C++ expressions in one kernel, since compiling is what these tests cost."""

import numpy as np

import anyhip as hip

C_TYPES = {
    "float32": "float",
    "float64": "double",
    "int32": "int",
    "uint32": "unsigned",
    "int64": "long long",
    "uint64": "unsigned long long",
    "uint16": "unsigned short",
}


def evaluate(expressions, dtype, *, prologue="", setup="", block=64, **inputs):
    """Each expression's value in each thread, as `dtype`; each input is a variable."""
    expressions = list(expressions)
    count = len(next(iter(inputs.values())))
    assert count % block == 0
    lines = "\n".join
    source = f"""{prologue}
    __global__ void run({C_TYPES[np.dtype(dtype).name]} *results
        {"".join(f", const {C_TYPES[v.dtype.name]} *all_{name}" for name, v in inputs.items())}) {{
        const int thread = blockIdx.x * blockDim.x + threadIdx.x;
        {lines(f"const auto {name} = all_{name}[thread];" for name in inputs)}
        {setup}
        {lines(f"results[{row * count} + thread] = {e};" for row, e in enumerate(expressions))}
    }}"""
    results = hip.zeros((len(expressions), count), dtype)
    run = hip.compile(source).kernel("run")
    run[count // block, block](results, *map(hip.array, inputs.values()))
    return dict(zip(expressions, results.numpy(), strict=True))


def check(expected, dtype, *, rtol=0.0, atol=0.0, **context):
    """Compare each expression, a key of `expected`, with its value; name all that differ."""
    wrong = []
    for expression, got in evaluate(expected, dtype, **context).items():
        want = np.broadcast_to(np.asarray(expected[expression]).astype(dtype), got.shape)
        same = got == want
        if got.dtype.kind == "f":
            same = np.isclose(got, want, rtol=rtol, atol=atol, equal_nan=True)
        if not same.all():
            at = same.argmin()
            wrong.append(f"{expression} in thread {at}: {got[at]!r}, not {want[at]!r}")
    assert not wrong, "\n".join(wrong)


def each(function, *arrays):
    """Map a function of Python numbers over arrays; integers stay exact."""
    return np.array(list(map(function, *(a.tolist() for a in arrays))), dtype=object)


def random_words(seed, dtype, count=256):
    """Random integers of every size, beginning with the extremes."""
    rng = np.random.default_rng(seed)
    limits = np.iinfo(dtype)
    words = rng.integers(limits.min, limits.max, count, dtype, endpoint=True)
    words[::2] >>= rng.integers(0, limits.bits, count // 2).astype(dtype)
    words[:16] = rng.choice(np.array([0, 1, limits.min, limits.max], dtype), 16)
    return words
