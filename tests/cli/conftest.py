import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from anyhip.driver import root as root_module


class Shell:
    """A copy of the example project, in a folder with a space in its name."""

    def __init__(self, folder):
        self.folder = folder
        self.variables = {"ANYHIP_DEVICES": "cpu"}

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text))

    def read(self, name):
        return (self.folder / name).read_text()

    def __call__(self, *command, status=0, input="", **variables):
        result = subprocess.run(
            command,
            cwd=self.folder,
            env=os.environ | self.variables | variables,
            input=input,
            capture_output=True,
            text=True,
            timeout=150,
        )
        assert result.returncode == status, result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        return result

    def anyhip(self, *arguments, **options):
        return self(sys.executable, "-m", "anyhip", *arguments, **options)


@pytest.fixture
def shell(tmp_path):
    return Shell(Path(shutil.copytree(Path(__file__).parent / "project", tmp_path / "my project")))


@pytest.fixture
def on_device(shell, devices_variable):
    """The shell, with programs run on each kind of device."""
    shell.variables["ANYHIP_DEVICES"] = devices_variable
    return shell


@pytest.fixture(scope="session")
def root():
    return root_module.ensure()
