import pytest

import anyhip as hip

SOURCE = r"""
__global__ void add(int n, float by, const float* x, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] + by;
}
// Reads late, so that work which is not ordered after it overtakes it.
__global__ void slow_add(long long ticks, float by, const float* x, float* y) {
    for (long long end = wall_clock64() + ticks; wall_clock64() < end;) {}
    y[threadIdx.x] = x[threadIdx.x] + by;
}
"""


@pytest.fixture(scope="session")
def kernels():
    return hip.compile(SOURCE)


@pytest.fixture
def add(kernels, device):
    return lambda by, x, y, stream=None: kernels.kernel("add")[1, 64, 0, stream](4, by, x, y)


@pytest.fixture
def slow_add(kernels, device):
    kernel, ticks = kernels.kernel("slow_add"), 20 * device.properties.wall_clock_rate
    return lambda by, x, y, stream=None: kernel[1, 4, 0, stream](ticks, by, x, y)


@pytest.fixture
def on_cpu(device):
    if not device.properties.host_visible:
        pytest.skip("the host cannot see this device's memory")


@pytest.fixture
def on_gpu(device):
    if device.properties.kind != "cuda":
        pytest.skip("needs a GPU")
