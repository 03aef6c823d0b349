"""Records what nvcc's code gives for each family, on this machine's GPU.

    python tests/language/recorded/record.py [OUTPUT]

It needs NVIDIA's `nvcc` on the PATH. Run it after adding an expression to families.py.
"""

import itertools
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from families import FAMILIES, THREADS, kernel_source, source

MAIN = """
#include <cstdio>
Word operands[3 * THREADS], results[ROWS * (THREADS + 1)];
int main() {
  Word *in, *out, *cells;
  cudaMalloc(&in, sizeof operands), cudaMalloc(&out, sizeof results);
  cudaMalloc(&cells, 8 * THREADS);
  if (!fread(operands, sizeof operands, 1, stdin)) return 1;
  cudaMemcpy(in, operands, sizeof operands, cudaMemcpyHostToDevice);
  run<<<THREADS / 32, 32>>>(out, in, cells, 0);
  cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost);
  if (cudaGetLastError()) return 1;
  fwrite(results, sizeof results, 1, stdout);
}
"""
REALS = {"float": "f4", "double": "f8", "__half": "f2", "__nv_bfloat16": "f4"}


def reals(type, pairs, rng):
    dtype = np.dtype(REALS[type])
    limits, short = np.finfo(dtype), type == "__nv_bfloat16"
    speck = limits.tiny / 128 if short else limits.smallest_subnormal
    edges = [0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 0.5, -2, 3, limits.max, limits.tiny]
    edges += [speck, -limits.tiny / 2]
    if pairs:
        x, y = np.array(list(itertools.product(edges, edges))[:-1], "f8").T
        more = rng.uniform(-4, 4, (2, THREADS - len(x))).astype(dtype)
        x, y = np.append(x, more[0]), np.append(y, more[1])
        # A sum that cancels shows whether the product was rounded, and so does a tiny one.
        z = np.where(np.arange(THREADS) % 2, rng.choice(edges, THREADS), -x * y)
        z[-20::2] = rng.uniform(-4, 4, 10)
    else:
        sizes = [1.5, 2.5, 8, 27, 0.25, 10, 88.5, 89, 100, 104, 127.5, 255.5, 296, 448, 465, 709.5]
        sizes += [740, 32768, 57344, 65504, 65520, 7e4, 1e6, 2**31, 3e9, 2**32, 1e10, 2**63, 2**64]
        sizes += [1e20, 1e38, 1e300, np.pi, np.pi / 2, 1e-5, 3e-8, 1e-20, 1 + limits.eps]
        sizes += [1 - limits.epsneg, 0.5 - limits.epsneg / 2, 1 / limits.eps + 1, 2 - limits.eps]
        x = [*edges, 2, -0.5, -3, -limits.max, -speck, *sizes, *(-size for size in sizes)]
        x = np.concatenate([x, rng.uniform(-1, 1, 50), rng.uniform(-12, 12, 60)])
        x = np.append(x, np.exp(rng.uniform(-30, 30, THREADS - len(x))))
        y = z = np.zeros(THREADS)
    words = np.array([x, y, z]).astype(dtype).view(f"u{dtype.itemsize}")
    return words >> 16 * short


def integers(bits, rng):
    top = 1 << bits
    edges = [0, 1, 7, 31, 32, 33, 64, top - 1, top // 2, top // 2 - 1, 0x80007FFF, 0x7F80FF01]
    edges += [(top >> 8) + 1]
    words = rng.integers(0, top, (3, THREADS), "u8")
    words[:, ::2] >>= rng.integers(0, bits, (3, THREADS // 2), "u8")
    words[:2, : len(edges) ** 2] = np.array(list(itertools.product(edges, edges)), "u8").T
    words[2, ::3] = rng.choice(np.array(edges, "u8"), len(words[2, ::3]))
    return words


def operands_of(family):
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        if family.type in REALS:
            return reals(family.type, family.operands == "pairs", rng).astype("u8")
        return integers(32 if family.type == "unsigned" else 64, rng)


def record(name):
    family = FAMILIES[name]
    operands, rows = operands_of(family), len(family.expressions)
    with tempfile.TemporaryDirectory() as folder:
        file, program = Path(folder, "run.cu"), Path(folder, "run")
        file.write_text(source([kernel_source("run", family.type, family.expressions), MAIN]))
        flags = ["-arch=sm_80", "-w", f"-DROWS={rows}", *family.flags]
        subprocess.run(["nvcc", *flags, file, "-o", program], check=True)
        done = subprocess.run(program, input=operands.tobytes(), stdout=subprocess.PIPE, check=True)
    return {
        f"{name}.expressions": np.array(list(family.expressions), "S"),
        f"{name}.operands": operands,
        f"{name}.answers": np.frombuffer(done.stdout, "u8").reshape(rows, THREADS + 1),
    }


if __name__ == "__main__":
    output = sys.argv[1] if sys.argv[1:] else Path(__file__).with_name("answers.npz")
    with ThreadPoolExecutor() as pool, zipfile.ZipFile(output, "w", zipfile.ZIP_LZMA) as archive:
        for arrays in pool.map(record, FAMILIES):
            for key, array in arrays.items():
                with archive.open(f"{key}.npy", "w") as member:
                    np.save(member, array)
