"""An ordinary CUDA project, built by CMake after `anyhip env`."""

import shlex
import shutil
import sys

import pytest

from anyhip.compiler.bundle import Bundle

pytestmark = pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not installed")

PROJECT = """
    cmake_minimum_required(VERSION 3.24)
    project(example CXX CUDA)
    find_package(CUDAToolkit 12.4 REQUIRED)
    if(NOT CMAKE_CUDA_COMPILER_ID STREQUAL NVIDIA OR NOT CMAKE_CUDA_ARCHITECTURES STREQUAL 70)
      message(FATAL_ERROR "${CMAKE_CUDA_COMPILER_ID} ${CMAKE_CUDA_ARCHITECTURES}")
    endif()

    add_library(parts STATIC store.cu value.cu)
    set_target_properties(parts PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_ARCHITECTURES "75;80")
    target_compile_definitions(parts PRIVATE "PAIR=1,2")
    add_executable(program host.cpp)
    target_link_libraries(program parts CUDA::cudart CUDA::cuda_driver CUDA::nvrtc CUDA::nppc)

    add_executable(alone twice.cu)
    set_target_properties(alone PROPERTIES CUDA_ARCHITECTURES native)
    add_library(module OBJECT value.cu)
    set_target_properties(module PROPERTIES CUDA_PTX_COMPILATION ON)
    enable_testing()
    add_test(NAME program COMMAND program)
"""
FILES = {
    "value.cu": """
        #ifdef __CUDA_ARCH__
        #include "device_only.h"
        __device__ int value() { return OFFSET + __CUDA_ARCH__; }
        #endif""",
    "device_only.h": "#define OFFSET 0",
    "store.cu": """
        __device__ int value();
        template <int N> __global__ void store(int* out) {
          int pair[] = {PAIR};
          *out = value() + pair[N];
        }
        void launch(int* out) { store<1><<<1, 1>>>(out); }""",
    "host.cpp": """
        #include <cuda_runtime.h>
        #include <cstdio>
        void launch(int*);
        int main() {
          int* out;
          if (cudaMallocManaged(&out, sizeof *out)) return 1;
          launch(out);
          return cudaDeviceSynchronize() || printf("%d\\n", *out) < 0;
        }""",
}


def test_an_unedited_project(on_device):
    shell = on_device
    for name, text in {"CMakeLists.txt": PROJECT, **FILES}.items():
        shell.write(name, text)
    generator = "Ninja" if shutil.which("ninja") else "Unix Makefiles"
    steps = f"""
        eval "$({shlex.quote(sys.executable)} -m anyhip env)"
        cmake -B build -G "{generator}" && cmake --build build -j1 && ctest --test-dir build"""
    shell("sh", "-ec", steps)
    # Outside that shell, and with no run path into the root.
    assert shell("build/program").stdout == "802\n"
    assert shell("build/alone").stdout == "6\n"
    [module] = (shell.folder / "build").rglob("value.ptx")
    assert Bundle.parse(module.read_bytes()).bitcode

    shell.write("device_only.h", "#define OFFSET 10")
    assert "store.cu" not in shell("cmake", "--build", "build", "--target", "program").stdout
    assert shell("build/program").stdout == "812\n"
