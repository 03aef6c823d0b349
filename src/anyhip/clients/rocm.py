"""Stands in for an installation of ROCm, in this process."""

import ctypes
import os
import re
from functools import cache
from pathlib import Path

from anyhip.capi import library
from anyhip.driver import root


@cache
def provide() -> None:
    """Load our libraries, so that a client that asks for one by name finds it loaded."""
    ctypes.CDLL(library.path())
    for path in Path(library.FOLDER).iterdir():
        if re.fullmatch(r"lib\w+\.so(\.\d)?", path.name):
            ctypes.CDLL(str(path))
    folder = root.ensure()
    os.environ |= dict.fromkeys(("ROCM_HOME", "ROCM_PATH"), str(folder))
    searched = [f"{folder}/bin", *os.get_exec_path()]
    os.environ["PATH"] = ":".join(dict.fromkeys(searched))
