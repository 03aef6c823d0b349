"""The C calls that share between processes, in both transports."""

import re
from pathlib import Path

import pytest

CASES = re.findall(r"(?m)^CASE\((\w+)\)", (Path(__file__).parent / "programs/ipc.hip").read_text())

pytestmark = pytest.mark.parametrize("mode", ["1", "0"])


@pytest.mark.parametrize("case", CASES)
def test_calls(case, mode, built, run):
    assert not run(built("ipc.hip"), case, HSA_ENABLE_IPC_MODE_LEGACY=mode).stderr


def test_an_interior_handle_opens_at_the_base(mode, built, run):
    run(built("ipc_interior_handle_opens_at_base.hip"), HSA_ENABLE_IPC_MODE_LEGACY=mode)
