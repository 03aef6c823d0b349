"""Source that nvcc takes and clang does not, or that they read differently."""

SOURCE = """
#include "shared.h"
constexpr int warpSize = 32;

#ifdef __CUDA_ARCH__
__host__ __device__
#endif
inline int twice(int x) { return 2 * x; }

template <class Type> __global__ void run(int* out) {
    /* größe */ alignas(16) __shared__ Type some[4], // and, then
        one; static __shared__ Counted other;
    some[threadIdx.x].value = 1, one.value = 2, other.value = 3, outer.value = 4;
    [=] { one.value += __LINE__; }();
    UNROLLED for (int i = 0; i < 2; ++i) *out = i;
    asm volatile("st.global.u32 [%1], %0;" ::"r"(0) "l"(out) : "memory");
    asm volatile("{ .reg .u32 %r9; mov.u32 %r9, %laneid;" // Both take one %: or two.
                 "mov.u32 %0, %%ntid.x; add.u32 %0, %0, %r9; }" : "=r"(some[0].value));
    WIDTH(other.value); other.value *= 3;
    *out = twice(some[0].value + one.value + other.value + outer.value + sizeof some + warpSize);
}

int main() {
    int *out, count = 1;
    cudaMallocManaged(&out, sizeof *out);
    run<Counted> << <{count, 1}, {1} >> >(out);
    cudaDeviceSynchronize();
    printf("%d\\n", *out);
}
"""
SHARED = """
struct Counted {
    int value;
    __device__ Counted() { printf("constructed\\n"); }
    __device__ ~Counted() { printf("destroyed\\n"); }
};
__shared__ Counted outer;
#define WIDTH(x) asm("mov.u32 %0, %ntid.x;" : "=r"(x))
#define UNROLLED #pragma unroll 2 // Only nvcc takes this.
"""


def test_it_builds_as_it_is(on_device):
    on_device.write("odd.cu", SOURCE.replace("\n", "\r\n"))
    on_device.write("shared.h", SHARED)
    assert on_device.anyhip("nvcc", "-MMD", "-c", "odd.cu").stderr == ""
    on_device.anyhip("nvcc", "odd.o")
    assert on_device("./a.out").stdout == f"{2 * (1 + 2 + 14 + 3 + 4 + 16 + 32)}\n"
    names = {word.rpartition("/")[2] for word in on_device.read("odd.d").split()}
    assert names - {"\\"} == {"odd.o:", "odd.cu", "shared.h"}
    assert on_device.read("shared.h") == SHARED


def test_printf_counts_its_arguments(on_device):
    on_device.write(
        "count.cu",
        """
        __global__ void say() { printf(" %d", printf("%s %.1f", "two", 2.) + 10 * printf("!")); }
        int main() { say<<<1, 1>>>(); return cudaDeviceSynchronize(); }""",
    )
    assert on_device.anyhip("run", "count.cu").stdout == "two 2.0! 2"


def test_what_cannot_be_rewritten_is_explained(shell):
    shell.write("macro.cu", SHARED + "#define SHARE(x) __shared__ Counted x\nSHARE(hidden);")
    log = shell.anyhip("nvcc", "-c", "macro.cu", status=1).stderr
    last_line = len(shell.read("macro.cu").splitlines())
    assert f"macro.cu:{last_line}:" in log
    assert "outer" not in log
    assert "anyhip::Unset<Type>" in log


def test_hip_source_stays_as_strict_as_with_amds_compiler(shell):
    shell.write("strict.hip", "#include <hip/hip_runtime.h>" + SHARED)
    assert "not supported" in shell.anyhip("hipcc", "-c", "strict.hip", status=1).stderr


def test_a_programs_macros_may_have_plain_names(shell):
    """They come before the headers, whose own template parameters are so named too."""
    headers = "cuda_bf16 cuda_fp8 cuComplex cooperative_groups/reduce mma curand_kernel hip/hip_ext"
    source = "".join(f"#include <{name}.h>\n" for name in headers.split())
    shell.write("p.cu", source + "static_assert(sizeof(Real) == 4 && N + Size == 4);")
    macros = [f"-D{name}=float" for name in ("Real", "Type", "Complex", "Integer", "Half", "Value")]
    macros += [f"-D{name}=2" for name in ("M", "N", "K", "Size", "Width", "Count", "Tile")]
    shell.anyhip("nvcc", *macros, "-c", "p.cu")
