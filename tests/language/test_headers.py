import subprocess
import sys

import pytest

import anyhip as hip
from anyhip.compiler.toolchain import INCLUDE

STRICT = ["-Wall", "-Wextra", "-Werror", f"-I{INCLUDE}"]
HIP_HEADERS = "runtime ext fp16 bf16 bfloat16 fp8 complex cooperative_groups math_constants"
CUDA_HEADERS = "cuda_runtime cuda_fp8 cuComplex math_constants cooperative_groups/scan"

# Converting between the small floats, and the rest of each program, also runs on the host.
SHARED = """
#include <algorithm>
#include <complex>
#include <memory>
using namespace std;
int main() {
    const bool right = __half(1.5f) * __half(3) == 4.5f && __float2half_ru(1.0001f).__x == 0x3c01 &&
        __half(__hip_bfloat16(257)) == 256.0f && __hip_fp8_e4m3(1000) == 448.0f &&
        __half2float(__ushort_as_half(1)) == ldexpf(1, -24) && max(2, 3) == 3 && dialect_is_right();
    return !right;
}
"""
HIP = "".join(f"#include <hip/hip_{name}.h>\n" for name in HIP_HEADERS.split())
HIP += """
bool dialect_is_right() {
    const hipChannelFormatDesc format = hipCreateChannelDesc<ushort2>();
    return float4{2} * 2 == make_float4(4, 4, 4, 4) && format.y == 16 && format.z == 0 &&
        format.f == hipChannelFormatKindUnsigned;
}
"""
CUDA = "".join(f"#include <{name}.h>\n" for name in CUDA_HEADERS.split())
CUDA += """
struct float4;
template <class Vector> Vector operator+(Vector a, Vector) { return a; }
bool dialect_is_right() {
    const float4 first = {2};
    return (first + first).x == 2 && first.y == 0 && cudaCreateChannelDesc<float>().x == 32;
}
"""


@pytest.mark.parametrize(
    ("compiler", "dialect"), [("hipcc", HIP), ("nvcc", CUDA), ("g++", HIP), ("g++", CUDA)],
    ids=["hipcc", "nvcc", "g++ HIP", "g++ CUDA"],
)  # fmt: skip
def test_host_code_builds_without_warnings_and_runs(tmp_path, compiler, dialect):
    flags = [*STRICT, "-Wno-missing-field-initializers"]
    source = tmp_path / ("main.cpp" if compiler == "g++" else "main.cu")
    source.write_text(dialect + SHARED)
    driver = [sys.executable, "-m", "anyhip", compiler]
    if compiler == "nvcc":
        flags = [f"-Xcompiler={flag}" for flag in flags]
    command = ["g++"] if compiler == "g++" else driver
    subprocess.run([*command, *flags, source, "-o", tmp_path / "main"], check=True)
    subprocess.run([tmp_path / "main"], check=True)


@pytest.mark.parametrize("header", ["hip/hip_runtime.h", "cuda_runtime.h"])
def test_the_runtime_header_is_also_c(header):
    source = f"#include <{header}>\nfloat4 zero(void) {{ return make_float4(0, 0, 0, 0); }}"
    command = ["gcc", "-std=c99", *STRICT, "-fsyntax-only", "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_a_tile_wider_than_the_warp_is_named_with_its_line_and_remedy():
    source = """#include <cooperative_groups.h>
    using namespace cooperative_groups;
    __global__ void run(float *p) { tiled_partition<64>(this_thread_block()); }"""
    with pytest.raises(hip.CompileError, match="-mwavefrontsize64") as error:
        hip.compile(source)
    assert "<source>:3:" in str(error.value)
