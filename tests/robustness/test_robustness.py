import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def run_script(name, *arguments, **variables):
    result = subprocess.run(
        [sys.executable, HERE / name, *arguments],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("queues", ["0", "2"])
def test_mixed_calls_from_eight_threads(devices_variable, queues):  # LOCK-1 to LOCK-5
    devices = f"{devices_variable},{devices_variable},cpu"
    output = run_script("stress.py", "40000", ANYHIP_DEVICES=devices, HIP_MAX_QUEUES=queues)
    assert "40000 calls" in output


def test_a_failure_at_any_operation_of_the_seam_rolls_back(devices_variable):
    devices = f"{devices_variable},{devices_variable}"
    assert "'submit'" in run_script("injection.py", ANYHIP_DEVICES=devices)
