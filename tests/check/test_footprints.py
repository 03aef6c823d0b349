"""Kernels' accesses are exact to the byte, however their threads are grouped."""

import json

PROGRAM = '''
import json, random, numpy as np, anyhip as hip

module = hip.compile("""
template <class T> __global__ void sweep(T* x, int first, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[first + i] = {};
}
template <class T> __global__ void holes(T* x, int first, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        if (i % 7 != 3) x[first + i] = {};
}
template <class T> __global__ void backward(T* x, int first, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[first + 3 * (n - i)] = {};
}
template <class T> __global__ void wrapped(T* x, int first, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[first + (i + n / 3) % n] = {};
}
""")
PATTERNS = {
    "sweep": lambda i: i,
    "holes": lambda i: i[i % 7 != 3],
    "backward": lambda i: 3 * (len(i) - i),
    "wrapped": lambda i: i,
}
one, other, expected = hip.Stream(blocking=False), hip.Stream(blocking=False), []
pick = random.Random(0).randrange
for name, type, dtype, threads in [
    ("sweep", "char", "i1", 256), ("sweep", "float", "f4", 256), ("sweep", "double", "f8", 48),
    ("holes", "float", "f4", 64), ("backward", "short", "i2", 128), ("wrapped", "int", "i4", 96),
]:
    for n in pick(1, 100), pick(200_000, 300_000):
        x, first = hip.empty(1 << 20, dtype), pick(100)
        hip.synchronize()
        blocks = 5 if name == "holes" else -(-n // threads)
        launch = module.kernel(f"{name}<{type}>")[blocks, threads, 0, one]
        exec(compile("launch(x, first, n)", f"case {len(expected)}", "exec"))
        x.fill(0, stream=other)
        hip.synchronize()
        at, size = first + PATTERNS[name](np.arange(n)), x.dtype.itemsize
        expected.append([int(at.min()) * size, int(at.max() + 1) * size, len(at) * size])
print(json.dumps(expected))
'''


def test_a_race_with_a_whole_memset_shows_a_kernels_bytes(check, script):
    outcome = check(script(PROGRAM))
    assert [list(each["bytes"].values()) for each in outcome.errors] == json.loads(outcome.output)
