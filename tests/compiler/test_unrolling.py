"""`#pragma unroll` is followed for a GPU, and on the CPU while the kernel stays small."""

import numpy as np
import pytest
from compiler.test_lowering import lower

import anyhip as hip
from anyhip.compiler.frontend.compiling import compile_source
from anyhip.compiler.targets.nvidia import lower as nvidia

SOURCE = r"""
template <int count> __device__ void mix(unsigned *x) {
  unsigned items[count];
  #pragma unroll
  for (int i = 0; i < count; ++i) items[i] = x[i * 32 + threadIdx.x];
  #pragma unroll 4
  for (int round = 0; round < 4; ++round)
    #pragma clang loop unroll(full)
    for (int i = 0; i < count; ++i) items[i] = items[i] * 3 + __shfl_xor(items[count - 1 - i], 1);
  #pragma unroll count
  for (int i = 0; i < count; ++i) x[i * 32 + threadIdx.x] = items[i];
}
__global__ void few(unsigned *x) { mix<8>(x); }
__global__ void many(unsigned *x) { mix<128>(x); }
"""


@pytest.mark.parametrize(("name", "count"), [("few", 8), ("many", 128)])
def test_results_are_the_same_either_way(device, name, count):
    expected = np.arange(count * 32, dtype="u4").reshape(count, 32)
    x = hip.array(expected)
    hip.compile(SOURCE).kernel(name)[1, 32](x)
    for i in [*range(count)] * 4:
        expected[i] = expected[i] * 3 + expected[count - 1 - i, np.arange(32) ^ 1]
    np.testing.assert_array_equal(x.numpy(), expected)


def test_the_cpu_unrolls_only_the_small_kernel():
    def multiplications(name):
        code = [i for f in lower(SOURCE, name)[0].functions for i in f.instructions()]
        return sum(i.op == "mul" and i.type.text == "<32 x i32>" for i in code)

    assert multiplications("many") < 8 < multiplications("few")


def test_the_cpu_unrolls_a_long_kernel_whose_threads_never_meet():
    source = SOURCE.replace("__shfl_xor", "max")
    code = [i for f in lower(source, "many")[0].functions for i in f.instructions()]
    assert sum(i.op == "mul" for i in code) >= 4 * 128


def test_a_gpu_keeps_the_arrays_in_registers():
    ptx = nvidia.lower(compile_source(SOURCE), 80)
    assert ptx.count(b"shfl.sync") == 4 * (8 + 128)
    assert b".local" not in ptx


def test_a_counter_may_be_an_immediate_of_assembly(device):
    module = hip.compile(r"""
    __global__ void k(unsigned *x) {
      #pragma unroll
      for (int i = 0; i < 12; ++i) asm("lop3.b32 %0, 240, 204, 170, %1;" : "=r"(x[i]) : "n"(i));
    }""")
    x = hip.zeros(12, "u4")
    module.kernel("k")[1, 1](x)
    assert (x.numpy() % 256).tolist() == [*range(12)]


@pytest.mark.parametrize("count", [8, 600])
@pytest.mark.parametrize("meeting", ["", "__syncwarp();"])
def test_a_local_array_may_be_filled_through_a_wider_type(device, count, meeting):
    """C++ forbids it, but it works once the loops are unrolled, and CUB counts on that."""
    filling = "".join(f"((long *)items)[{i}] = ~in[{i}];" for i in range(count // 4))
    module = hip.compile(f"""
    __global__ void k(const long *in, short *out) {{
      alignas(8) short items[{count}];
      {filling}
      #pragma unroll
      for (int i = 0; i < {count}; ++i) out[({count} - 1 - i) * blockDim.x] = items[i];
      {meeting}
    }}""")
    values, out = np.arange(1, count + 1, dtype="i2"), hip.zeros(count, "i2")
    module.kernel("k")[1, 1](hip.array(~values.view("i8")), out)
    np.testing.assert_array_equal(out.numpy(), values[::-1])
