"""Thrust, CUB and libcu++, with no flag to find them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import anyhip as hip
from anyhip.capi.handlers.rtc import _CUDA_DIALECT as NVRTC
from anyhip.compiler import header_libraries
from anyhip.driver import root

HERE = Path(__file__).parent
KERNEL = """
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cub/block/block_scan.cuh>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/std/complex>
#include <thrust/complex.h>
#include <thrust/iterator/counting_iterator.h>

__global__ void run(int* out) {
    using Scan = cub::BlockScan<int, 96>;
    __shared__ Scan::TempStorage storage;
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ int maxima[96];
    if (threadIdx.x == 0) init(&barrier, blockDim.x);
    __syncthreads();
    Scan(storage).InclusiveScan(threadIdx.x * 37 % 96, maxima[threadIdx.x], cub::Max());
    __shared__ int seven;
    cuda::memcpy_async(cooperative_groups::this_thread_block(), &seven, out + 3, 4, barrier);
    barrier.arrive_and_wait();
    out[4] = seven;
    cuda::atomic_ref<int, cuda::thread_scope_device>(out[0]) += maxima[95 - threadIdx.x];
    out[1] = cuda::std::abs(cuda::std::complex<float>(3 * gridDim.x, 4));
    out[1] += thrust::abs(thrust::complex<float>(0, thrust::counting_iterator<int>(1)[2]));
    out[2] = float(cuda::std::numeric_limits<__nv_bfloat16>::epsilon()) * 128;
}"""


def run(*command, **variables):
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.mark.parametrize("name", ["thrust.cu", "hipcub.hip"])
def test_programs(name, devices_variable):
    run(sys.executable, "-m", "anyhip", "run", HERE / name, ANYHIP_DEVICES=devices_variable)


def test_in_a_kernel_that_is_compiled_as_nvrtc_does(device):
    """CuPy names the root's headers, too."""
    options = [*NVRTC, "-arch=sm_80"]
    out = hip.array(np.array([0, 0, 0, 7, 0], "i4"))
    hip.compile(KERNEL, options=[*options, f"-I{root.ensure()}/include"]).kernel("run")[1, 96](out)
    maxima = np.maximum.accumulate(np.arange(96) * 37 % 96)
    assert out.numpy().tolist() == [maxima.sum(), 8, 1, 7, 7]


def test_another_compiler_finds_them_in_the_root(tmp_path):
    (source := tmp_path / "host.cpp").write_text("""
        #include <cuda/std/cstdint>
        #include <nvtx3/nvToolsExt.h>
        #include <thrust/version.h>
        cuda::std::int32_t depth = nvtxRangePushA("") + THRUST_VERSION;""")
    run("g++", "-std=c++17", "-fsyntax-only", f"-I{root.ensure()}/include", source)


@pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not installed")
def test_cmake_finds_them_in_the_root(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.25)
        project(finding CXX)
        find_package(CCCL REQUIRED)
        find_package(Thrust REQUIRED CONFIG)
        add_library(user INTERFACE)
        target_link_libraries(user INTERFACE CCCL::CCCL CUB::CUB)""")
    where = ["-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={root.ensure()}"]
    subprocess.run(["cmake", *where], check=True)


def test_the_roots_folders_do_not_hide_what_is_added_to_the_libraries():
    include = root.ensure() / "include"
    options = [f"-I{include}", "-isystem", f"{include}/cccl", "-I", "own"]
    assert [*header_libraries.without_root(options)] == ["-I", "own"]


def test_warps_of_64_are_refused():
    with pytest.raises(hip.CompileError, match="need warps of 32: add -mno-wavefrontsize64"):
        hip.compile("#include <cuda/version>", options=["-mwavefrontsize64"])


def test_barriers_and_pipelines(device, devices_variable, tmp_path):
    """With sm_80's instructions on the CPU, and sm_90's on a GPU that has them."""
    target, program = "sm_80" if device.properties.kind == "cpu" else "native", tmp_path / "program"
    run(
        sys.executable,
        "-m",
        "anyhip",
        "nvcc",
        f"-arch={target}",
        HERE / "pipelines.cu",
        "-o",
        program,
    )
    run(program, ANYHIP_DEVICES=devices_variable)
