"""hiprtc and NVRTC."""

import ctypes
import re
from pathlib import Path

import pytest

from anyhip.capi.convert.rtc_options import translate
from anyhip.capi.handlers import rtc
from anyhip.compiler.bundle import Bundle

CASES = re.findall(r"(?m)^CASE\((\w+)\)", (Path(__file__).parent / "programs/rtc.hip").read_text())


@pytest.mark.parametrize("case", CASES)
def test_rtc(case, built, run):
    assert not run(built("rtc.hip"), case).stderr


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (
            ["-I /a b", "--include-path=/c", "-I/d", "-I", "/e"],
            ["-I/a b", "-I/c", "-I/d", "-I", "/e"],
        ),
        (["--pre-include=a.h", "-includeb.h"], ["-include", "a.h", "-includeb.h"]),
        (["-rdc=true", "-rdc=false", "-default-device", ""], ["-fgpu-rdc"]),
        ([r"--define-macro=A='\n'"], [r"-DA='\n'"]),
    ],
)
def test_options(given, meant):
    assert [*translate(given)] == meant


def test_nvrtc_follows_its_target_and_hides_hips_macros():
    source = """
    #if __CUDA_ARCH__ != 860 || __CUDACC_VER_MAJOR__ != 12 || defined(__HIP__)
    #error not as in NVRTC
    #endif
    extern "C" __global__ void k() {}"""
    program = rtc.hiprtcCreateCudaProgram(source, None, 0, 0, 0)
    options = (ctypes.c_char_p * 1)(b"--gpu-architecture=compute_86")
    rtc.hiprtcCompileProgram(program, 1, ctypes.addressof(options))
    bundle = Bundle.parse(program.code)
    assert (bundle.target.capability, bundle.kernels["k"].dialect) == (86, "cuda")
