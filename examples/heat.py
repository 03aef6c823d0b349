"""Heat spreading through a plate, on whichever device is present.

One graph holds many time steps. In each step two streams update half of the plate each, and at
the end a reduction sums the heat. The result is checked against NumPy.
"""

import sys
from time import perf_counter

import numpy as np

import anyhip as hip

SOURCE = r"""
// Rows first to last - 1 take one explicit step. The border keeps its temperature.
template <typename T>
__global__ void step(int n, int first, int last, T rate, const T* now, T* next) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y + first;
    if (x < 1 || x >= n - 1 || y >= last) return;
    int i = y * n + x;
    next[i] = now[i] + rate * (now[i - 1] + now[i + 1] + now[i - n] + now[i + n] - 4 * now[i]);
}

// One block sums one row: by shuffles within each warp, then through shared memory.
__global__ void total_heat(int n, const float* plate, double* total) {
    __shared__ float partial[32];
    float sum = 0;
    for (int x = threadIdx.x; x < n; x += blockDim.x) sum += plate[blockIdx.x * n + x];
    for (int gap = warpSize / 2; gap > 0; gap /= 2) sum += __shfl_down(sum, gap);
    if (threadIdx.x % warpSize == 0) partial[threadIdx.x / warpSize] = sum;
    __syncthreads();
    if (threadIdx.x < blockDim.x / warpSize) atomicAdd(total, double(partial[threadIdx.x]));
}
"""

N, RATE = 1024, 0.2
STEPS_PER_GRAPH, LAUNCHES = 20, 10


def hot_spots():
    y, x = np.mgrid[0 : 1 : N * 1j, 0 : 1 : N * 1j]
    return (100 * (np.sin(40 * x) * np.sin(30 * y) > 0.5)).astype("f4")


def with_numpy(plate):
    plate = plate.copy()
    for _ in range(STEPS_PER_GRAPH * LAUNCHES):
        inner = plate[1:-1, 1:-1]
        around = plate[1:-1, :-2] + plate[1:-1, 2:] + plate[:-2, 1:-1] + plate[2:, 1:-1]
        inner += RATE * (around - 4 * inner)
    return plate


def main():
    print(f"device    {hip.Device().name}")
    start = hot_spots()

    began = perf_counter()
    module = hip.compile(SOURCE, kernels=["step<float>"])
    step, total_heat = module.kernel("step<float>"), module.kernel("total_heat")

    pool = hip.Pool()
    upper, lower = hip.Stream(), hip.Stream()
    with upper:
        now, later = hip.array(start, pool=pool), hip.array(start, pool=pool)
        total = hip.empty((), "f8", pool=pool)
        grid, block = (N // 64, N // 2 // 4), (64, 4)
        with upper.capture() as graph:
            for _ in range(STEPS_PER_GRAPH):
                lower.wait(upper.record())
                step[grid, block, 0, upper](N, 1, N // 2, RATE, now, later)
                step[grid, block, 0, lower](N, N // 2, N - 1, RATE, now, later)
                upper.wait(lower.record())
                now, later = later, now
            total.fill(0)
            total_heat[N, 256](N, now, total)
        print(f"set-up    {(perf_counter() - began) * 1e3:8.1f} ms  compile, upload and capture")

        first = upper.record(timing=True)
        for _ in range(LAUNCHES):
            graph.launch()
        last = upper.record(timing=True)
        plate, heat = now.numpy(), float(total.numpy())
    last.synchronize()
    steps = STEPS_PER_GRAPH * LAUNCHES
    print(f"anyhip    {last.milliseconds_since(first):8.1f} ms  {steps} steps on {N} x {N} cells")

    began = perf_counter()
    expected = with_numpy(start)
    print(f"NumPy     {(perf_counter() - began) * 1e3:8.1f} ms")

    error = np.abs(plate - expected).max()
    right = error < 1e-3 and np.isclose(heat, expected.sum(dtype="f8"), rtol=1e-5)
    print(f"result    {'right' if right else 'WRONG'}: largest error {error:.1e}, heat {heat:.0f}")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
