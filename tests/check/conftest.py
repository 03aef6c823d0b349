import json
import os
import subprocess
import sys
from typing import NamedTuple

import pytest


class Outcome(NamedTuple):
    status: int
    text: str
    output: str
    errors: list
    notes: list


@pytest.fixture(scope="session")
def check(tmp_path_factory):
    """Runs `anyhip check` on two CPU devices."""

    def check(*arguments, before=None, **variables):
        out = tmp_path_factory.mktemp("check") / "findings.json"
        done = subprocess.run(
            [sys.executable, "-m", "anyhip", "check", "--json", out, *map(str, arguments)],
            env=os.environ | {"ANYHIP_DEVICES": "cpu,cpu"} | variables,
            capture_output=True,
            text=True,
            timeout=150,
            preexec_fn=before,
        )
        assert "Traceback" not in done.stderr, done.stderr
        report = json.loads(out.read_text())
        return Outcome(
            done.returncode, done.stderr, done.stdout, report["findings"], report["notes"]
        )

    return check


@pytest.fixture
def script(tmp_path):
    def write(text, name="program.py"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write
