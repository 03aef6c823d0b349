import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Builds one of the programs, once for each set of flags."""

    @functools.cache
    def build(name, *flags):
        output = tmp_path_factory.mktemp("capi") / Path(name).stem
        driver = ["nvcc"] if name.endswith(".cu") else ["hipcc", "-Wall", "-Wextra", "-Werror"]
        command = [sys.executable, "-m", "anyhip", *driver, *flags, PROGRAMS / name, "-o", output]
        subprocess.run(command, check=True)
        return output

    return build


@pytest.fixture
def run(devices_variable):
    """Runs a program on two devices of one kind, and checks its exit status."""

    def run(*command, status=0, cwd=None, **variables):
        variables = {"ANYHIP_DEVICES": f"{devices_variable},{devices_variable}", **variables}
        result = subprocess.run(
            command, env=os.environ | variables, cwd=cwd, capture_output=True, text=True, timeout=90
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run
