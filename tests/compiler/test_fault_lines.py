"""A fault on the CPU names its line and its block, on every path that a kernel can take."""

import re

import numpy as np
import pytest
from support import run_python

import anyhip as hip
from anyhip.base.errors import FaultError
from anyhip.runtime import current, process

# Each kernel faults in the block whose x is `bad` and whose y is 2, at the line that names it.
SOURCE = """
#define WHERE (blockIdx.x == bad && blockIdx.y == 2 ? (int*)64 : p)
__global__ void vectors(int* p, int bad) {
  int i = threadIdx.x;
  WHERE[i] = i;  // vectors
}
__device__ int get(const int* p, int i) {
  return p[i];  // inlined
}
__global__ void inlined(int* p, int bad) {
  p[threadIdx.x] = get(WHERE, threadIdx.x + 1);
}
__global__ void atomic(int* p, int bad) {
  p[1] = 1;
  atomicAdd(WHERE, 1);  // atomic
}
__global__ void barrier(int* p, int bad) {
  __shared__ int s[64];
  s[threadIdx.x] = p[threadIdx.x];
  __syncthreads();
  WHERE[threadIdx.x] = s[63 - threadIdx.x];  // barrier
}
__global__ void waiting(int* p, int bad) {
  while (*(volatile int*)(p + 999)) {}
  WHERE[threadIdx.x] = 1;  // waiting
}
__device__ int down(int* p, int n) {
  __syncthreads();
  if (n > 0) return 3 * down(p, n - 1) + down(p, n - 2);
  return *p = n;  // fibers
}
__global__ void fibers(int* p, int bad) { p[0] = down(WHERE, bad); }
__global__ void along_y(int* p, int bad) {
  WHERE[threadIdx.x * 32 + threadIdx.y] = 1;  // along_y
}
__global__ void copies(int* p, int bad) {
  p[0] = 1;
  memcpy(WHERE + 1, p + 500, 100 * bad);  // copies
}
__global__ void prints(int* p, int bad) {
  if (WHERE != p)
    printf("%s", (char*)64);  // prints
}
__global__ void traps(int* p, int bad) {
  if (WHERE != p)
    __trap();  // traps
}
__global__ void frees(int* p, int bad) {
  if (WHERE != p)
    free(p);  // frees
}
__global__ void jumps(int* p, int bad) {
  if (WHERE != p)
    p[0] = ((int (*)())(long)bad)();  // jumps
}
__global__ void pointers(int** p) {
  *p[blockIdx.x * blockDim.x + threadIdx.x] = 1;  // pointers
}
__global__ void columns(int* p, int n) {
  p[(size_t)(blockIdx.x * blockDim.x + threadIdx.x) * n + blockIdx.y] = 1;
}
"""
LINES = {
    text.partition("// ")[2]: number
    for number, text in enumerate(SOURCE.split("\n"), 1)
    if "// " in text
}


@pytest.fixture
def cpu():
    """The last CPU device, which is reset afterwards."""
    device, state = process.devices()[-1], current.enter()
    if device.properties.kind != "cpu":
        pytest.skip("only the CPU knows where a fault was")
    before = state.stream
    state.select(device.null_stream)
    yield device
    device.drain()
    device.backend.reset()
    state.select(before)


@pytest.mark.parametrize("name", [name for name in LINES if name != "pointers"])
def test_a_fault_names_its_line_and_block(cpu, name, capfd):
    block = (2, 32) if name == "along_y" else 64
    hip.compile(SOURCE).kernel(name)[(9, 4), block](hip.zeros(1000, "i4"), 5)
    expected = f"<source>:{LINES[name]}: in block [5,2,0], kernel {name} "
    for _ in range(2):
        with pytest.raises(FaultError, match=re.escape(expected)):
            hip.synchronize()
    first, second = capfd.readouterr().err.splitlines()
    assert first.startswith(f"anyhip: {expected}") and "`anyhip check` tells more" in second


@pytest.mark.parametrize("block", [100, 1])
def test_threads_that_run_on_through_blocks_name_those_blocks(cpu, block):
    target = hip.zeros(1, "i4")
    addresses = np.full(40 * block, np.from_dlpack(target).ctypes.data, "u8")
    addresses[25 * block + block // 2] = 64
    hip.compile(SOURCE).kernel("pointers")[40, block](hip.array(addresses))
    with pytest.raises(FaultError, match=f":{LINES['pointers']}: in ") as raised:
        hip.synchronize()
    named = [*map(int, re.findall(r"\[(\d+),0,0\]", str(raised.value)))]
    assert named[0] <= 25 <= named[-1] < named[0] + 32 / block


def test_lanes_that_are_blocks_along_y_name_those_blocks(cpu):
    hip.compile(SOURCE).kernel("columns")[(1, 4000), 32](None, 4000)
    with pytest.raises(FaultError, match=r"one of the blocks \[0,\d+,0\] to \[0,\d+,0\]"):
        hip.synchronize()


def test_a_fault_that_nobody_asks_about_is_reported_at_exit():
    script = f"""
        import anyhip as hip
        kept = hip.compile({SOURCE!r}).kernel("vectors"), hip.zeros(64, "i4")
        kept[0][(9, 4), 64](kept[1], 5)
    """
    stderr = run_python(script, ANYHIP_DEVICES="cpu").stderr
    assert stderr.count(f"<source>:{LINES['vectors']}: in block [5,2,0], kernel vectors") == 1
