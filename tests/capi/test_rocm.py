"""HIP's newer calls, and the libraries that clients of ROCm 6 and 7 load."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from anyhip.capi import library

NEWER = (Path(__file__).parent / "programs/newer.hip").read_text()

# As a client's headers declare the calls. It is linked against a stand-in for AMD's library.
CLIENT = r"""
#include <stdio.h>
int hipRuntimeGetVersion(int*), hipGetDeviceProperties(void*, int), hiprtcVersion(int*, int*);
int hipGetDevicePropertiesR0600(void*, int);
int main(void) {
  int version, major, minor, old[400], new[400];
  if (hipRuntimeGetVersion(&version) || hiprtcVersion(&major, &minor)) return 1;
  if (hipGetDeviceProperties(old, 0) || hipGetDevicePropertiesR0600(new, 0)) return 1;
  printf("%d %d %d", version / 10000000, old[69], new[77]); /* warpSize in each layout */
}
"""
STAND_INS = {
    "amdhip64": {
        "hip_4.2": ["hipRuntimeGetVersion", "hipGetDeviceProperties"],
        "hip_6.0": ["hipGetDevicePropertiesR0600"],
    },
    "hiprtc": {"": ["hiprtcVersion"]},
}


@pytest.mark.parametrize("case", re.findall(r"(?m)^CASE\((\w+)\)", NEWER))
def test_newer_calls(case, built, run):
    assert not run(built("newer.hip"), case).stderr


@pytest.mark.parametrize("release", [6, 7])
def test_a_client_of_rocm_gets_its_versions_and_layouts(release, run, tmp_path):
    def gcc(source, *options):
        command = ["gcc", "-x", "c", "-", "-x", "none", *options]
        subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)

    for name, versions in STAND_INS.items():
        nodes = (f"{version} {{ {'; '.join(calls)}; }};" for version, calls in versions.items())
        (tmp_path / "map").write_text("\n".join(nodes))
        source = "".join(f"void {call}() {{}}" for calls in versions.values() for call in calls)
        gcc(
            source,
            "-shared",
            f"-Wl,-soname,lib{name}.so.{release},--version-script=map",
            f"-o{name}",
        )
    gcc(CLIENT, *STAND_INS, "-o", "client")
    result = run(tmp_path / "client", LD_LIBRARY_PATH=str(Path(library.path()).parent))
    assert (result.stdout, result.stderr) == (f"{release} 32 32", "")


def test_a_library_that_was_loaded_by_its_path_is_found_by_its_soname(run):
    script = f"""
import ctypes, anyhip
ctypes.CDLL({library.path() + ".7"!r})
assert ctypes.CDLL("libamdhip64.so.7").hipSetDevice(1) == 0
assert anyhip.Device().ordinal == 1
"""
    run(sys.executable, "-c", script)
