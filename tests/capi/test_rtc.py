"""hiprtc and NVRTC."""

import re
from pathlib import Path

import pytest

from anyhip.capi.convert.rtc_options import translate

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
