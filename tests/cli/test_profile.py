"""Samplers name a kernel by the file that its code is mapped from."""

import shutil
import subprocess
import sys

import pytest

PROGRAM = '''
import anyhip as hip
module = hip.compile("""
__device__ int branch(int n) {
  __syncthreads();
  return n < 2 ? n : 3 * branch(n - 1) + branch(n - 2);
}
__global__ void on_fibers(float* x, int n) { x[threadIdx.x] = branch(n); }
template <class T> __global__ void in_vectors(T* x, int n) {
  T v = x[threadIdx.x];
  for (int i = 0; i < n; ++i) v = v * 0.999f + 1;
  x[threadIdx.x] = v;
}""", kernels=["in_vectors<float>"])
x = hip.zeros(256, "f4")
module.kernel("in_vectors<float>")[4, 256](x, 300000)
module.kernel("on_fibers")[4, 256](x, 16)
assert x.numpy()[0] > 0
'''


def test_perf_attributes_time_to_kernels(shell):
    record = ["perf", "record", "-q", "-e", "cpu-clock:u", "--no-buildid", "-o", "samples"]
    if not shutil.which("perf") or subprocess.run([*record, "true"], cwd=shell.folder).returncode:
        pytest.skip("perf cannot run here")
    shell(*record, sys.executable, "-c", PROGRAM)
    report = ["perf", "report", "-i", "samples", "--comm", "anyhip worker", "--sort", "symbol"]
    text = shell(*report, "--stdio").stdout
    assert "[.] in_vectors<float>" in text and "[.] branch" in text
    assert "[.] anyhip_" not in text


def test_the_mapped_files_have_symbols_and_their_bytes_are_not_trusted(shell):
    program = PROGRAM + "print(open('/proc/self/maps').read())"
    cache = str(shell.folder / "cache")
    maps = shell(sys.executable, "-c", program, ANYHIP_CACHE=cache).stdout.splitlines()
    files = [line[line.index(cache) :] for line in maps if cache in line and " r-xp " in line]
    symbols = shell("nm", "--demangle", *files).stdout
    assert "in_vectors<float>" in symbols and "on_fibers(float*, int)" in symbols
    with open(files[0], "r+b") as damaged, open(files[1], "wb"):
        size = len(damaged.read())
        damaged.seek(0)
        damaged.write(b"\xcc" * size)
    shell(sys.executable, "-c", PROGRAM, ANYHIP_CACHE=cache)
