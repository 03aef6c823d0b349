"""Build systems pointed at `anyhip root`."""

import os
import shutil

import pytest

from anyhip.capi.cuda_abi import CUDA_VERSION

needs_cmake = pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not installed")


def test_the_root_keeps_its_path_and_repairs_itself(shell):
    cache = str(shell.folder / "a cache")
    root = shell.anyhip("root", ANYHIP_CACHE=cache).stdout.rstrip("\n")
    shell.write(f"{root}/bin/hipconfig", "damaged")
    os.unlink(f"{root}/include")
    assert shell.anyhip("root", ANYHIP_CACHE=cache).stdout == f"{root}\n"
    assert os.path.exists(f"{root}/include/hip/hip_runtime.h")
    # The scripts stay with their own root, whatever the environment says.
    shell.write("anyhip.py", "raise SystemExit('shadowed')")
    assert shell(f"{root}/bin/hipconfig", "--rocmpath", PYTHONPATH=".").stdout == root


def test_a_cache_folder_that_cannot_be_made_gives_a_temporary_root(shell):
    shell.write("home", "a file")
    variables = {"ANYHIP_CACHE": "home/cache", "TMPDIR": str(shell.folder)}
    root = shell.anyhip("root", **variables).stdout.rstrip("\n")
    assert root.startswith(str(shell.folder))
    assert shell(f"{root}/bin/hipconfig", "--rocmpath", **variables).stdout == root


@pytest.mark.parametrize(
    ("flags", "answer"), [([], "32 gfx1030"), (["--offload-arch=gfx90a"], "64 gfx900")]
)
def test_the_host_is_told_the_warp_size_of_its_kernels(shell, root, flags, answer):
    source = """
        #include <hip/hip_runtime.h>
        #include <hip/hiprtc.h>
        __global__ void k() {}
        int main() {
          hipDeviceProp_t device;
          hipFuncAttributes kernel;
          if (hipGetDeviceProperties(&device, 0)) return 1;
          if (hipFuncGetAttributes(&kernel, (void*)k)) return 1;
          if (device.regsPerMultiprocessor / kernel.numRegs < 2048) return 2;
          char text[400];
          hiprtcProgram program;
          sprintf(text, "static_assert(__AMDGCN_WAVEFRONT_SIZE == %d);"
                  "static_assert(!__builtin_strcmp(__amdgcn_processor__, \\"%s\\"));",
                  device.warpSize, device.gcnArchName);
          if (hiprtcCreateProgram(&program, text, 0, 0, 0, 0)) return 3;
          if (hiprtcCompileProgram(program, 0, 0)) return 4;
          printf("%d %s", device.warpSize, device.gcnArchName);
        }"""
    shell.write("p.hip", source)
    shell.anyhip("hipcc", *flags, "p.hip")
    assert shell("./a.out").stdout == answer
    assert shell(root / "bin/rocm_agent_enumerator").stdout == "gfx1030\n"


def test_versions(shell, root):
    assert shell(root / "bin/hipconfig", "--version").stdout == "6.3.0-anyhip"
    assert shell(root / "bin/hipcc", "--version").stdout.startswith("HIP version: 6.3.0")
    release = f"release {CUDA_VERSION // 1000}.{CUDA_VERSION % 1000 // 10},"
    assert release in shell(root / "bin/nvcc", "--version").stdout
    # Build scripts learn about the host compiler so, with a file that does not exist.
    for questions in ["--version"], ["-dumpfullversion", "-dumpversion"]:
        asked = shell(root / "bin/nvcc", ".c", "-Xcompiler", " ".join(questions))
        assert asked.stdout == shell("g++", *questions).stdout


def test_make_rebuilds_what_a_header_touches(on_device, root):
    make = ["make", f"HIPCC='{root}/bin/hipcc'"]
    on_device(*make)
    assert on_device("./program").stdout == "121\n"
    on_device(*make, "--question")
    on_device.write("times.hip", on_device.read("times.hip").replace("100", "200"))
    assert "main.cpp" not in on_device(*make).stdout
    assert on_device("./program").stdout == "221\n"


def cmake(shell, project, *options, **variables):
    shell.write("CMakeLists.txt", f"cmake_minimum_required(VERSION 3.21)\n{project}")
    shell("cmake", "-B", "build", *options, **variables)
    shell("cmake", "--build", "build")
    return shell("build/program").stdout


@needs_cmake
def test_find_package(shell, root):
    shutil.copy(shell.folder / "scale.hip", shell.folder / "scale.cpp")
    project = """
        project(example CXX)
        find_package(hip 6 REQUIRED)
        find_package(hiprtc REQUIRED)
        find_package(rocthrust REQUIRED)
        add_executable(program main.cpp scale.cpp)
        target_link_libraries(program hip::device hiprtc::hiprtc roc::rocthrust)
    """
    options = f"-DCMAKE_PREFIX_PATH={root}", f"-DCMAKE_CXX_COMPILER={root}/bin/hipcc"
    assert cmake(shell, project, *options) == "121\n"


@needs_cmake
def test_enable_language(shell, root):
    project = """
        project(example CXX HIP)
        find_package(hip REQUIRED)
        add_library(scale STATIC scale.hip)
        add_executable(program main.cpp)
        target_link_libraries(program scale hip::host)
    """
    assert cmake(shell, project, PATH=f"{root}/bin:{os.environ['PATH']}") == "121\n"


@needs_cmake
def test_cuda_as_a_language(shell, root):
    project = """
        project(example CUDA)
        add_executable(program twice.cu)
    """
    options = f"-DCMAKE_CUDA_COMPILER={root}/llvm/bin/clang++", f"-DCUDAToolkit_ROOT={root}"
    assert cmake(shell, project, *options, CUDAARCHS="70") == "6\n"
