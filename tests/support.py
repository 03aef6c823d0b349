"""Helpers that tests share."""

import os
import subprocess
import sys
import textwrap
import threading
from contextlib import contextmanager
from pathlib import Path

from anyhip.base.commands import python_call

TESTS = Path(__file__).parent


@contextmanager
def held(stream):
    """Hold back the work that a stream, the runtime's or the API's, gets inside the block."""
    gate = threading.Event()
    getattr(stream, "_core", stream).submit(python_call(gate.wait))
    try:
        yield
    finally:
        gate.set()


def run_python(source, *, check=True, **variables):
    """Run a script in a new process, with these environment variables added."""
    path = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source)],
        env={**os.environ, "PYTHONPATH": path, **variables},
        capture_output=True,
        text=True,
        timeout=150,
    )
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result
