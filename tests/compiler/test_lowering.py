"""Which path the CPU compiler takes. Results alone would not show a kernel on a slower one."""

import pytest
from compiler.test_threads import SOURCE
from compiler.test_waits import CLAIMING, LOOKING_BACK

from anyhip.compiler import toolchain
from anyhip.compiler.frontend.compiling import compile_source
from anyhip.compiler.frontend.linkage import location
from anyhip.compiler.targets.cpu.lower import lower_kernel
from anyhip.compiler.targets.cpu.machine import Machine
from anyhip.compiler.targets.cpu.variant import Rows, blocks_like

AVX512 = Machine("x86-64-v4", 64, "v4")


def lower(source, name, block=(128, 1, 1), instrument=None):
    bundle = compile_source(source)
    (kernel,) = (kernel for kernel in bundle.kernels.values() if kernel.name == name)
    text = toolchain.convert(bundle.bitcode, "-S").decode()
    return lower_kernel(text, kernel.symbol, blocks_like(*block, 32), AVX512, instrument)


@pytest.mark.parametrize(
    ("name", "width"),
    [
        ("scan", 32),
        ("warps_loop_apart", 32),
        ("volatile_warp_sum", 32),
        ("warps_take_a_lock", 32),
        ("recursion", 16),
        ("lock", 1),
        ("wait_for_later_threads", 0),
        ("shuffle_from_both_branches", 0),
        ("barrier_in_recursion", 0),
        ("barrier_in_virtual_call", 32),
    ],
)
def test_a_kernel_gets_the_widest_group_that_is_right_for_it(name, width):
    assert lower(SOURCE, name)[1].width == width


def test_looking_back_as_a_sort_does_stays_in_vectors():
    assert lower(LOOKING_BACK, "look_back")[1].width == 32


def test_a_wait_for_global_memory_that_tells_the_block_stays_in_vectors():
    assert lower(CLAIMING, "claim", (1, 128, 1))[1].width == 32


AXPY = "y[i] += 2 * x[i];"
INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x;"


def lower_body(body, block):
    return lower(f"__global__ void k(float *x, float *y, int n) {{ {body} }}", "k", block)


@pytest.mark.parametrize(
    ("body", "block", "width", "rows"),
    [
        (INDEX + AXPY, (4, 1, 1), 16, Rows.ACROSS_BLOCKS),
        ("int i = blockIdx.x;" + AXPY, (1, 1, 1), 16, Rows.ACROSS_BLOCKS),
        (
            "int i = threadIdx.y * blockDim.x + threadIdx.x;" + AXPY,
            (4, 64, 1),
            16,
            Rows.WHOLE_PLANE,
        ),
        ("int i = threadIdx.x * n + threadIdx.y;" + AXPY, (16, 16, 1), 16, Rows.IN_BLOCK),
        (
            INDEX + "if (2 * i + 1 < n) ((float2 *)y)[i] = ((float2 *)x)[i];"
            "else for (int k = 2 * i; k < n; ++k) y[k] = x[k];",
            (128, 1, 1),
            16,
            Rows.IN_BLOCK,
        ),
        (INDEX + "i *= n;" + AXPY, (128, 1, 1), 16, Rows.IN_BLOCK),
        (
            INDEX + "for (int k = 0; k < n; ++k) y[i * n + k] = x[i * n + k];",
            (128, 1, 1),
            1,
            Rows.IN_BLOCK,
        ),
        (INDEX + "y[threadIdx.y * n + i] = __shfl(x[i], 0);", (16, 2, 1), 32, Rows.WHOLE_BLOCK),
    ],
)
def test_the_lanes_are_the_threads_that_are_neighbours_in_memory(body, block, width, rows):
    assert lower_body(body, block)[1][1:3] == (width, rows)


@pytest.mark.parametrize(
    ("axis", "block", "rows"),
    [
        ("y", (16, 16, 1), Rows.IN_BLOCK),
        ("y", (4, 4, 1), Rows.ACROSS_BLOCKS),
        ("y", (256, 1, 1), Rows.ACROSS_BLOCKS),
        ("z", (8, 8, 8), Rows.ACROSS_BLOCKS),
    ],
)
def test_the_lanes_lie_along_the_axis_that_walks_through_memory(axis, block, rows):
    body = INDEX + "i = i * n + blockIdx.x * blockDim.x + threadIdx.x;".replace(".x", f".{axis}")
    assert lower_body(body + AXPY, block)[1][2:] == (rows, axis)


@pytest.mark.parametrize(
    "body",
    [
        "float4 *p = (float4 *)x + i; *p = *p * *p;",
        "float3 *p = (float3 *)x + i, a = *p; *p = {a.y * n, a.z * n, a.x * n};",
        "for (int k = 0; k < 4; ++k) x[4 * i + k] *= 3;",
    ],
)
def test_fields_that_are_treated_alike_are_not_parted(body):
    code = [i for f in lower_body(INDEX + body, (128, 1, 1))[0].functions for i in f.instructions()]
    assert [i.type.length for i in code if i.op == "fmul"] == [64]


@pytest.mark.parametrize(
    "body",
    [
        "float4 *p = (float4 *)x + i; *p = *p * *p;",
        "uchar4 *p = (uchar4 *)x + i; *p = *p * *p;",
        "y[(i / n + 1) * n + i % n] = x[i];",
    ],
)
def test_records_and_split_indices_take_no_gathers(body):
    module, variant = lower_body(INDEX + body, (128, 1, 1))
    called = {i.callee for function in module.functions for i in function.instructions()}
    assert variant.width > 1
    assert called.isdisjoint({"llvm.masked.gather", "llvm.masked.scatter"})


@pytest.mark.parametrize(
    "body",
    [
        "if (!threadIdx.x) while (!*(volatile float *)x) {} __syncthreads(); y[i] = 1;",
        "int *p = (int *)y, old = *p, seen; "
        "if (x[i]) do seen = old, old = atomicCAS(p, seen, 3 * seen);"
        "while (old != seen); x[i] = 0;",
    ],
)
def test_a_loop_that_no_lane_of_its_warp_can_end_stays_in_vectors(body):
    assert lower_body(INDEX + body + "x[i] += __shfl(i, n);", (128, 1, 1))[1].width == 32


def test_neighbours_accesses_are_plain_vector_accesses():
    source = """
    __global__ void k(int n, const float *in, float *out) {
      int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
      float window[5];
      for (int j = 0; j < n; j++) window[j % 5] = in[(y + j) * n + x - 1] * in[j];
      for (size_t i = x; i < n; i += gridDim.x * blockDim.x) out[n - i] = window[n % 5];
    }"""
    module, _ = lower(source, "k", (16, 16, 1))
    called = {i.callee for function in module.functions for i in function.instructions()}
    assert "llvm.masked.store" in called
    assert called.isdisjoint({"llvm.masked.gather", "llvm.masked.scatter", "llvm.cttz"})


def test_a_volatile_vector_stays_one_aligned_access():
    """That is what keeps another thread from seeing halves of two stores."""
    source = """typedef unsigned long long pair __attribute__((vector_size(16)));
    __global__ void k(volatile pair *p) { p[threadIdx.x] = p[threadIdx.x + 1]; }"""
    code = [i for function in lower(source, "k")[0].functions for i in function.instructions()]
    volatile = [(i.op, i.alignment) for i in code if "volatile" in i.flags]
    assert volatile == [("load", 16), ("store", 16)]


def test_an_instrumenting_pass_sees_one_threads_code_with_its_lines():
    source = "__device__ void set(int *p) {\n *p = 1; }\n__global__ void k(int *p) { set(p); }"
    seen = []

    def instrument(module):
        for function in module.functions:
            stores = (i for i in function.instructions() if i.op == "store")
            seen.extend(location(module, function, store) for store in stores)

    lower(source, "k", instrument=instrument)
    assert seen == ["<source>:2"]
