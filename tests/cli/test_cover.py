"""`anyhip cover` and `--anyhip-cover`. In the sources, `// +` must be reached and `// -` not."""

import shutil
import sys
from pathlib import Path

import pytest

KERNELS = """\
__device__ int sign(int x) {
  int result;
  if (x < 0)  // + 01
    result = -1;  // -
  else
    result = 1;  // +
  return result;  // +
}
extern "C" __global__ void work(int* x, int mode) {
  __shared__ int s[64];
  int t = threadIdx.x;  // +
  s[t] = sign(t + mode);  // +
  __syncthreads();  // +
  for (int i = 0; i < 3; ++i) {  // + 11
    int step = s[63 - t];  // +
    if (t == 37 && mode == 9) {  // + 1101
      break;  // -
    }
    x[t] += step;  // +
  }
  switch (mode) {  // + 011
    case 1:
      x[t] += 10;  // +
      break;
    case 2:
      x[t] += 20;  // +
      break;
    default:
      x[t] = 0;  // -
  }
}
extern "C" __global__ void idle(int* x) {
  if (*x)  // - --
    *x = 2;  // -
}
"""
MAIN = """
#include <cstdlib>
#include <string>
int main(int count, char** words) {
  if (count > 1 && words[1][0] == 'n') return 0;
  int* x;
  cudaMallocManaged(&x, 256);
  cudaMemset(x, 0, 256);
  work<<<1, 64>>>(x, count);
  cudaDeviceSynchronize();
  if (x[5] != 3 + 10 * count) return 1;
  if (count > 1) abort();
  system(("'" + std::string(words[0]) + "' child").c_str());
  return 7;
}
"""
PYTHON = """
import pathlib, anyhip as hip, pytest

@pytest.mark.parametrize("mode", [1, 2])
def test_work(mode):
    path = pathlib.Path("kernels.cu")
    for source in path, path.read_text():
        x = hip.zeros(64, "i4")
        hip.compile(source).kernel("work")[1, 64](x, mode)
        assert x.numpy()[5] == 3 + 10 * mode
    hip.compile("__global__ void unused(int* x) { *x = 1; }")
"""


def records(shell, name="out.info"):
    """For each file, whether each line was reached, and the ways of its branches."""
    found = {}
    for row in shell.read(name).splitlines():
        kind, _, rest = row.partition(":")
        if kind == "SF":
            lines, ways = found[Path(rest)] = {}, {}
        elif kind == "DA":
            lines[int(rest.split(",")[0])] = rest.endswith(",1")
        elif kind == "BRDA":
            line, _, _, taken = rest.split(",")
            ways[int(line)] = ways.get(int(line), "") + taken
    return found


def assert_as_commented(lines, ways):
    notes = {
        number: text.partition("// ")[2].split()
        for number, text in enumerate(KERNELS.splitlines(), 1)
        if "//" in text
    }
    assert {n: lines.get(n) for n in notes} == {n: note[0] == "+" for n, note in notes.items()}
    assert ways == {number: note[1] for number, note in notes.items() if note[1:]}


def assert_genhtml_reads(shell, name):
    if not shutil.which("genhtml"):
        pytest.skip("all else passed, but there is no genhtml")
    assert "branches" in shell("genhtml", "--branch-coverage", "-o", "html", name).stdout
    assert "sign(int x)" in next(shell.folder.glob("html/**/kernels.cu.gcov.html")).read_text()


def test_a_source_with_a_child_that_crashes(shell):
    shell.write("kernels.cu", KERNELS + MAIN)
    result = shell.anyhip("cover", "-o", "out.info", "kernels.cu", status=7)
    [(path, (lines, ways))] = records(shell).items()
    assert path == shell.folder / "kernels.cu"
    assert_as_commented(lines, ways)
    assert f" {sum(lines.values())}/{len(lines)} " in result.stderr
    assert " 8/13  61%  kernels.cu\n" in result.stderr
    shell.anyhip("cover", "-o", "none.info", "kernels.cu", "nothing")
    assert records(shell, "none.info")[path][0] == dict.fromkeys(lines, False)
    assert_genhtml_reads(shell, "out.info")


def test_a_program_needs_no_rebuild(shell):
    shell.write("kernels.cu", KERNELS + MAIN)
    shell.write("other.cu", "__global__ void other(int* x) { *x = 1; }")
    shell.anyhip("nvcc", "kernels.cu", "other.cu", "-o", "program")
    shell.anyhip("cover", "-o", "out.info", "sh", "-c", "./program", status=7)
    found = records(shell)
    lines, ways = found[shell.folder / "kernels.cu"]
    assert (lines[12], lines[13], lines[33], lines[34], ways[33]) == (1, 1, 0, 0, "--")
    assert found[shell.folder / "other.cu"] == ({1: False}, {})


def test_the_plugin_covers_what_is_compiled_at_run_time(shell):
    shell.write("kernels.cu", KERNELS)
    shell.write("test_it.py", PYTHON)
    result = shell(sys.executable, "-m", "pytest", "-n2", "test_it.py", "--anyhip-cover")
    assert "61%  kernels.cu" in result.stdout
    found = {path.read_text(): each for path, each in records(shell, "anyhip.info").items()}
    assert len(found) == 2 and len(records(shell, "anyhip.info")) == 3
    assert found["__global__ void unused(int* x) { *x = 1; }"] == ({1: False}, {})
    for path, each in records(shell, "anyhip.info").items():
        if path.read_text() == KERNELS:
            assert_as_commented(*each)
    assert_genhtml_reads(shell, "anyhip.info")


def test_no_other_file_is_overwritten(shell):
    shell.write("test_it.py", PYTHON)
    assert "write it as" in shell.anyhip("cover", "test_it.py", status=2).stderr
    assert "not a tracefile" in shell.anyhip("cover", "-o", "test_it.py", "true", status=1).stderr
    result = shell(sys.executable, "-m", "pytest", "--anyhip-cover", "test_it.py", status=4)
    assert "not a tracefile" in result.stderr
    assert shell.read("test_it.py") == PYTHON
