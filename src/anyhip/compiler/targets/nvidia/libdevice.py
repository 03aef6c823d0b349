"""Finds NVIDIA's maths library for kernels."""

from __future__ import annotations

import glob
import os
import sys

from anyhip.base.errors import CompileError

_FILE = "nvvm/libdevice/libdevice.10.bc"


def in_wheels() -> list[str]:
    """The `cuda` extra brings one."""
    folders = (glob.escape(folder) for folder in sys.path if folder)
    return [path for folder in folders for path in glob.glob(f"{folder}/nvidia/*/{_FILE}")]


def find() -> str:
    """From NVIDIA's wheels, else from a CUDA toolkit."""
    roots = [os.environ[name] for name in ("CUDA_HOME", "CUDA_PATH") if name in os.environ]
    in_toolkits = (
        os.path.join(root, _FILE) for root in [*roots, "/usr/local/cuda", "/usr/lib/cuda"]
    )
    for path in [*in_wheels(), *filter(os.path.exists, in_toolkits)]:
        return path
    raise CompileError(
        "maths on an NVIDIA GPU needs libdevice, which was not found: "
        "run `pip install 'anyhip[cuda]'`, or set CUDA_HOME"
    )
