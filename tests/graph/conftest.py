from types import SimpleNamespace

import pytest

import anyhip as hip

SOURCE = """
__global__ void put(int* x, int value) { x[threadIdx.x] = value; }
__global__ void add(int* x, int value) { x[threadIdx.x] += value; }
__global__ void mix(unsigned* to, const unsigned* a, const unsigned* b, unsigned salt) {
    to[threadIdx.x] = a[threadIdx.x] * 31 + b[threadIdx.x] * 7 + salt;
}
__global__ void total(int* to, const int* a, const int* b) {
    to[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x];
}
__global__ void meet(volatile int* mine, volatile int* other) {
    *mine = 1;
    for (long long start = clock64(); !*other && clock64() - start < 20000000000;) {}
    if (*other) *mine = 2;
}
__global__ void take(int** slot, int value) {
    *slot = (int*)malloc(sizeof(int));
    **slot = value;
}
__global__ void give(int** slot, int* value) {
    *value = **slot;
    free(*slot);
}
"""


@pytest.fixture(scope="session")
def kernels():
    module = hip.compile(SOURCE)
    names = "put add mix total meet take give"
    return SimpleNamespace(**{name: module.kernel(name) for name in names.split()})


@pytest.fixture
def stream(device):
    """A stream that is current during the test."""
    with hip.Stream(blocking=False) as stream:
        yield stream
