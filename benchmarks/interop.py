"""anyhip inside PyTorch and CuPy programs, beside CuPy alone. Needs an NVIDIA GPU."""

from functools import partial
from statistics import median
from time import perf_counter

import cupy
import numpy as np
import torch
from gpu_launch import compare

import anyhip as hip

SOURCE = """
extern "C" __global__ void saxpy(int n, float a, const float* x, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}"""


def launches():
    n, batch = 256, 500
    ours, theirs = hip.compile(SOURCE).kernel("saxpy"), cupy.RawKernel(SOURCE, "saxpy")
    tx, ty = torch.zeros(n, device="cuda"), torch.zeros(n, device="cuda")
    cx, cy = cupy.zeros(n, "f4"), cupy.zeros(n, "f4")
    count, factor = np.int32(n), np.float32(2)
    ways = {
        "CuPy, CuPy arrays": lambda: theirs((1,), (n,), (count, factor, cx, cy)),
        "anyhip, PyTorch tensors": lambda: ours[1, n](n, 2.0, tx, ty),
        "anyhip, CuPy arrays": lambda: ours[1, n](n, 2.0, cx, cy),
    }

    def repeat(launch):
        for _ in range(batch):
            launch()

    cases = {name: (partial(repeat, way), torch.cuda.synchronize) for name, way in ways.items()}
    compare("A launch of other libraries' arrays", cases, batch)


def attention(lengths):
    """Softmax attention and a feed-forward layer, over batches of changing length."""
    weights = cupy.full((512, 2048), 1e-3, "f4")
    total = cupy.zeros((), "f4")
    for length in lengths:
        x = cupy.ones((8, length, 512), "f4")
        scores = x @ x.transpose(0, 2, 1) / np.float32(512)
        scores = cupy.exp(scores - scores.max(axis=-1, keepdims=True))
        hidden = cupy.maximum((scores / scores.sum(axis=-1, keepdims=True)) @ x @ weights, 0)
        total += hidden[:, 0].mean()
    return float(total)


def workload():
    lengths = np.random.default_rng(0).integers(128, 2048, 100).tolist()
    theirs, ours = cupy.cuda.MemoryPool(), hip.CuPyAllocator()
    pools = {
        "CuPy's pool": (theirs.malloc, theirs.total_bytes),
        "anyhip's pool": (ours, lambda: ours.pool.stats().reserved_peak),
    }
    with cupy.cuda.using_allocator(cupy.cuda.MemoryPool().malloc):
        expected = attention(lengths)  # It also compiles CuPy's kernels.
    times = {name: [] for name in pools}
    for _ in range(10):
        for name, (allocator, _) in pools.items():
            with cupy.cuda.using_allocator(allocator):
                start = perf_counter()
                assert np.isclose(attention(lengths), expected)
                times[name].append((perf_counter() - start) * 1e3)
    for name, (_, reserved) in pools.items():
        first, *warm = times[name]
        print(
            f"attention, {name:23}{median(warm):8.1f} ms warm {first:8.1f} ms first "
            f"{reserved() / 2**20:7.0f} MiB reserved"
        )


if __name__ == "__main__":
    print(hip.Device().name)
    launches()
    workload()
