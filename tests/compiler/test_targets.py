"""A bundle has a device pass for each named target, and each device picks its own."""

import numpy as np
import pytest

import anyhip as hip
from anyhip.base.errors import CompileError, Error, Status
from anyhip.compiler import toolchain
from anyhip.compiler.bundle import Bundle
from anyhip.compiler.frontend import compiling
from anyhip.compiler.frontend.compiling import compile_source
from anyhip.compiler.frontend.request import Request
from anyhip.compiler.frontend.target_names import lookalikes
from anyhip.compiler.options import Target
from anyhip.compiler.targets.nvidia.code import ptx_for

REPORT = """
#if __CUDA_ARCH__ >= 800
__device__ int only_in_newer = 1;
#else
constexpr int only_in_newer = 0;
#endif
template <int> __global__ void report(int *out) { out[0] = __CUDA_ARCH__, out[1] = only_in_newer; }
"""


def architectures(*numbers):
    return [f"-arch=sm_{number}" for number in numbers]


@pytest.mark.parametrize(
    ("options", "targets"),
    [
        ("", [Target(70)]),
        ("-arch=sm_90a --gpu-architecture=compute_75", [Target(75), Target(90, suffix="a")]),
        ("--offload-arch=gfx90a:xnack+ --offload-arch=gfx942,gfx9-generic", [Target(70, 64)]),
        ("--offload-arch=gfx90a --offload-arch=gfx1100", [Target(70, 32)]),
        ("--offload-arch=gfx1100 -mwavefrontsize64", [Target(70, 64)]),
        ("-arch=all-major", [Target(number) for number in (50, 60, 70, 80, 90, 100, 120)]),
    ],
)
def test_options_name_targets(options, targets):
    request = Request.parse(options.split())
    assert (request.targets, request.clang) == (targets, [])


def test_an_unknown_target_is_named():
    with pytest.raises(CompileError, match="sm_99"):
        compile_source("", options=["-arch=sm_99"])


@pytest.mark.parametrize(
    ("text", "alike"),
    [
        ("#ifdef __CUDA_ARCH__\n#if !defined( __CUDA_ARCH__ ) // __CUDA_ARCH__", [80, 90]),
        ("#if defined __CUDA_ARCH__ && (__CUDA_ARCH__ >= 900)", [80]),
        ("#elif __CUDA_ARCH__ != 800 // note\n", [90]),
        ("#if __CUDA_ARCH__ >= 100 + 700\n", []),
        ("#if 100 + __CUDA_ARCH__ >= 1000\n", []),
        ("#if __CUDA_ARCH__ >= 0700\n", []),
        ('puts("//"); return __CUDA_ARCH__;', []),
        ("#define A __CUDA_ARCH__\n", []),
        ("#if __CUDA_ARCH_LIST__\n", [80, 90]),
    ],
)
def test_targets_share_a_pass_only_if_the_source_cannot_tell_them_apart(text, alike):
    found = lookalikes(Target(75), [Target(80), Target(90)], [text.encode()])
    assert [each.capability for each in found] == alike


def test_our_own_headers_tell_no_targets_apart(tmp_path, monkeypatch):
    (tmp_path / "k.cu").write_text("#include <cooperative_groups.h>\n#include <cuda_fp16.h>")
    commands, run = [], toolchain.run
    monkeypatch.setattr(toolchain, "run", lambda command: commands.append(command) or run(command))
    compiling.preprocess_file(str(tmp_path / "k.cu"), architectures(80, 86, 89), "cuda")
    assert len(commands) == 1


def test_passes_that_come_out_the_same_are_stored_once():
    source = "#if __CUDA_ARCH__ >= 860\n__device__ int newer;\n#endif\n__global__ void k() {}"
    bundle = compile_source(source, options=architectures(75, 80, 86, 90))
    stored = bundle.to_bytes()
    assert stored.count(b"BC\xc0\xde") == 2 and Bundle.parse(stored) == bundle
    chosen = [bundle.for_device(capability) for capability in (70, 80, 89, 120)]
    assert [each.target.capability for each in chosen] == [75, 80, 86, 90]
    assert [list(each.variables) for each in chosen] == [[], [], ["newer"], ["newer"]]


@pytest.mark.parametrize("named", [(70, 80, 90), ("native",)])
def test_each_device_runs_its_own_pass(device, named):
    own = device.properties.capability_number
    options = ["-arch=native"] if named == ("native",) else architectures(*named)
    out = hip.zeros(2, np.int32)
    hip.compile(REPORT, options=options).kernel("report<1>")[1, 1](out)
    wanted = own if named == ("native",) else max(each for each in named if each <= own)
    assert list(out.numpy()) == [10 * wanted, wanted >= 80]


def test_a_gpu_refuses_code_that_is_only_for_newer_ones():
    with pytest.raises(Error, match="-arch=sm_86") as caught:
        ptx_for(compile_source("__global__ void k() {}", options=["-arch=sm_90"]), 86)
    assert caught.value.status == Status.hipErrorNoBinaryForGpu


def test_the_cpu_runs_code_for_newer_gpus_unless_it_needs_their_features(device, on_cpu):
    source = """
    __global__ void plain(int *out) { *out = __CUDA_ARCH__; }
    __global__ void special() { asm volatile("wgmma.fence.sync.aligned;"); }"""
    module, out = hip.compile(source, options=["-arch=sm_90a"]), hip.zeros(1, np.int32)
    module.kernel("plain")[1, 1](out)
    assert out.numpy()[0] == 900
    with pytest.raises(CompileError, match="wgmma"):
        module.kernel("special")[1, 1]()


@pytest.mark.parametrize(
    ("body", "matters"),
    [("*p += 1", False), ("*p = __ANYHIP_WARP_SIZE__", True), ("*p = __shfl_xor(*p, 1)", True)],
)
def test_a_gpu_refuses_warps_of_64_where_they_matter(body, matters):
    source = f"__global__ void k(int *p) {{ {body}; }}"
    bundle = compile_source(source, options=["--offload-arch=gfx90a"])
    assert bundle.for_device(80).target.warp_size == 64
    if matters:
        with pytest.raises(Error, match=r"warps of 64.*gfx1030"):
            ptx_for(bundle, 90)
    else:
        assert b".entry" in ptx_for(bundle, 90)


def test_a_kernel_keeps_its_dialect_through_a_link(tmp_path):
    (tmp_path / "k.cu").write_text('extern "C" __global__ void cuda() {}')
    compiled, _ = compiling.compile_file(tmp_path / "k.cu", ["-fgpu-rdc"], dialect="cuda")
    linked = compiling.link([compiled.bundle, part('extern "C" __global__ void hip() {}')])
    assert (
        [each.dialect for each in linked.kernels.values()] == [*linked.kernels] == ["cuda", "hip"]
    )


def part(source, *options):
    return compile_source(source, options=["-fgpu-rdc", *options])


def test_a_link_pairs_each_target_with_the_best_pass_of_each_part():
    user = "__device__ int get(); __global__ void k(int *p) { *p = get(); }"
    library = "__device__ int get() { return 1000 + __CUDA_ARCH__; }"
    linked = compiling.link([part(user, "-arch=sm_75"), part(library, *architectures(70, 90))])
    assert [each.target.capability for each in linked.passes] == [70, 75, 90]
    assert b"1700" in ptx_for(linked, 86) and b"1900" in ptx_for(linked, 90)
    wide = part("__device__ int get() { return __ANYHIP_WARP_SIZE__; }", "-mwavefrontsize64")
    with pytest.raises(CompileError, match="warps of 32 lanes and some for warps of 64"):
        compiling.link([part(user, "-arch=sm_75"), wide])
