"""Turns the cases into kernels.

`cd tests && python -m compiler.ptx.harness` records their answers, given nvcc, CuPy and an H200.

In a case, `<=KIND>` is an output and `<KIND>` an input. Each thread has inputs of its own: every
pair of edge values for the first two, and then a seeded mixture.
"""

import re
import subprocess
import tempfile
import zlib
from pathlib import Path

import numpy as np
from compiler.ptx.cases import FAMILIES

ANSWERS = Path(__file__).with_name("answers.npz")
THREADS = 256
SCRATCH_BYTES = 16 * THREADS
FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}  # Exponent, fraction.
_OPERAND = re.compile(r"<(=?)([a-z]\w*)>")
_ADDRESSES = {"table": "table + 16 * t + 16", "tile": "table"}
_ADDRESSES |= {"own": "scratch + 16 * t", "common": "scratch"}
_TYPES = {"h": "unsigned short", "r": "unsigned", "l": "unsigned long long"}
_TYPES |= {"f": "float", "d": "double"}
TABLE = np.random.RandomState(0).permutation(1 << 16)[:8192].astype("u2").view("u1")


def threads_of(family):
    return 32 if family in ("matrices", "fragments") else THREADS


def bits_of(kind):
    size = re.search(r"(16|32|64)(x2)?$", kind)
    return int(size[1]) << bool(size[2]) if size else 32


def _encode(numbers, kind):
    with np.errstate(over="ignore"):
        if kind == "bf16":
            return np.array(numbers, "f4").view("u4").astype("u8") >> np.uint64(16)
        size = bits_of(kind) // 8
        return np.array(numbers, f"f{size}").view(f"u{size}").astype("u8")


def _edges(kind):
    """The first 14 are paired with each other."""
    if kind == "count":
        return [0, 1, 5, 8, 15, 16, 24, 31, 32, 33, 63, 64, 260, 0xFFFFFFFF]
    top = 1 << bits_of(kind) - 1
    if kind not in FORMATS:
        some = [0, 1, 2, -1, -2, 7, -100, top, top - 1, top + 1, 0x80FF7F01, 0x7F80, 255, 0x800000]
        some += [s * (1 << n) + d for n in (7, 8, 11, 15, 16, 24, 31, 32, 53) for d in (-1, 0, 1, 3)
                 for s in (1, -1)]  # fmt: skip
        return [number % (2 * top) for number in some]
    exponent, fraction = FORMATS[kind]
    least, infinity = 1 << fraction, (1 << exponent) - 1 << fraction
    some = [0, top, 1, top + least - 1, least, infinity - 1, infinity, top + infinity, top - 1]
    numbers = [1, -1, 0.3, -2.5, 1 + 2.0**-fraction, 0.5, 1.5, 2.5, -0.5, -140, 65519, 65520, 1e-40]
    numbers += [1 + 2.0**-11, 1 + 3 * 2.0**-11, 1 + 2.0**-8, 1 + 2.0**-24, 2.0**-25, 1e39, 3e-6]
    numbers += [s * (2.0**n + d) for n in (7, 8, 15, 16, 31, 32, 63, 64) for d in (-0.75, 0)
                for s in (1, -1)]  # fmt: skip
    return [*some, *map(int, _encode(numbers, kind)), top + infinity - 1]


def column(kind, place, alone):
    """The values of a case's input, one for each thread."""
    random = np.random.RandomState(zlib.crc32(f"{kind} {place}".encode()))
    if kind.endswith("x2"):
        low, high = (column(kind[:-2], place + shift, alone) for shift in (0, 100))
        return low | high << np.uint64(16)
    if kind in ("p", "rare"):
        return (random.rand(THREADS) < (0.5 if kind == "p" else 0.02)).astype("u8")
    if kind == "angle":
        return _encode(random.uniform(-3.1, 3.1, THREADS), "f32")
    if kind in ("two_of_four", "one_of_two"):
        codes = [4, 8, 9, 12, 13, 14] if kind == "two_of_four" else [4, 14]
        return (random.choice(codes, (THREADS, 8)) << np.arange(0, 32, 4)).sum(1).astype("u8")
    if kind.startswith("small_"):  # Sums of their products are exact.
        values = _encode(random.randint(-4, 5, THREADS), kind[6:].replace("tf32", "f32"))
        return values | np.uint64(0x1FFF) * (values != 0) if kind == "small_tf32" else values
    values = random.randint(0, 1 << bits_of(kind), THREADS, "u8")
    if kind == "word":
        return values
    if kind == "count":
        values %= np.uint64(40)
    elif kind in FORMATS:
        ordinary = _encode(random.randn(THREADS) * 4.0 ** random.randint(-2, 3, THREADS), kind)
        values = np.where(random.rand(THREADS) < 0.8, ordinary, values)
    edges = np.array(_edges(kind), "u8")
    if alone:
        values[: len(edges)] = edges
    elif place < 2:
        values[:196] = (np.repeat, np.tile)[place](edges[:14], 14)
    else:
        values = np.where(random.rand(THREADS) < 0.4, random.choice(edges[:14], THREADS), values)
    return values


def outputs_of(case):
    return [kind for is_output, kind in _OPERAND.findall(case) if is_output]


def _constraint(kind):
    floats = {"f32": "f", "f64": "d", "angle": "f"}
    return floats.get(kind.removeprefix("small_")) or {16: "h", 32: "r", 64: "l"}[bits_of(kind)]


def _statement(case, columns, first_row):
    """The C++ for one case. Inputs that it needs are added to `columns`."""
    kinds = outputs_of(case)
    alone = len(_OPERAND.findall(case)) == len(kinds) + 1
    outputs, inputs, before, after = [], [], [], []

    def operand(found):
        is_output, kind = found.groups()
        number, letter = len(outputs) if is_output else len(kinds) + len(inputs), _constraint(kind)
        if is_output:
            outputs.append(f'"=&{letter}"(r{number})')
        elif kind in _ADDRESSES:
            inputs.append(f'"l"({_ADDRESSES[kind]})')
        else:
            key = re.sub(r"^[bsu](?=\d)", "i", kind), len(inputs), alone
            at = columns.setdefault(key, len(columns)) * THREADS
            inputs.append(f'"{letter}"(as<{_TYPES[letter]}>(in[{at} + t]))')
        if kind not in ("p", "rare"):
            return f"%{number}"
        before.append(f".reg .pred p{number};")
        if is_output:
            after.append(f"selp.u32 %{number}, 1, 0, p{number};")
        else:
            before.append(f"setp.ne.u32 p{number}, %{number}, 0;")
        return f"p{number}"

    text = _OPERAND.sub(operand, case.replace("%", "%%")) + ";" * (not case.endswith("; }"))
    text = " ".join(["{", *before, text, *after, "}"])
    results = "".join(f"{_TYPES[_constraint(kind)]} r{n}; " for n, kind in enumerate(kinds))
    stores = "".join(
        f" put(out + {(first_row + n) * THREADS} + t, r{n});" for n in range(len(kinds))
    )
    operands = f'{", ".join(outputs)} : {", ".join(inputs)} : "memory"'
    return f'  {{ {results}asm volatile("{text}" : {operands});{stores} }}\n'


_HELPERS = """typedef unsigned long long u64;
template <class T> __device__ T as(u64 bits) { T x; memcpy(&x, &bits, sizeof x); return x; }
template <class T> __device__ void put(u64* to, T x) { memcpy(to, &x, sizeof x); }
"""


def kernel_for(cases):
    """The source of the kernel `k`, its inputs, and how many rows of results it writes."""
    columns, body, rows = {}, "", 0
    for case in cases:
        body += _statement(case, columns, rows)
        rows += len(outputs_of(case))
    source = f"""{_HELPERS}
extern "C" __global__ void k(const u64* in, u64* out, const unsigned char* table, char* scratch) {{
  unsigned t = blockIdx.x * blockDim.x + threadIdx.x;
{body}}}
"""
    return source, np.array([column(*key) for key in columns] or [[0] * THREADS], "u8"), rows


def split(cases, rows):
    """Each case's rows."""
    ends = np.cumsum([len(outputs_of(case)) for case in cases])
    return dict(zip(cases, np.split(rows, ends[:-1]), strict=True))


def recorded():
    with np.load(ANSWERS) as stored:
        found = {}
        for family in FAMILIES:
            rows = np.ascontiguousarray(stored[family].transpose(1, 2, 0)).view("u8")[..., 0]
            found |= split(stored[f"{family}_cases"].tobytes().decode().split("\n"), rows)
        return found


def record():
    import cupy

    stored = {}
    for family, cases in FAMILIES.items():
        source, inputs, rows = kernel_for(cases)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "k.cu").write_text(source)
            subprocess.run(["nvcc", "-arch=sm_90", "-cubin", "k.cu"], cwd=folder, check=True)
            kernel = cupy.RawModule(path=f"{folder}/k.cubin").get_function("k")
        out, scratch = cupy.zeros((rows, THREADS), "u8"), cupy.zeros(SCRATCH_BYTES, "u1")
        kernel((1,), (threads_of(family),), (cupy.array(inputs), out, cupy.array(TABLE), scratch))
        # With the bytes of one rank together, it packs to half the size.
        stored[family] = (
            out.get()[:, : threads_of(family), None].view("u1").transpose(2, 0, 1).copy()
        )
        stored[f"{family}_cases"] = np.frombuffer("\n".join(cases).encode(), "u1")
    np.savez_compressed(ANSWERS, **stored)


if __name__ == "__main__":
    record()
