"""CuPy's wheel for ROCm holds code that only AMD's GPUs run, and ignores that its launch fails.

So each such part is replaced, or raises. That takes private names, hence the list of versions.
"""

from __future__ import annotations

import ctypes
import os
import sys
import warnings
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from typing import NoReturn

from anyhip.base.settings import settings
from anyhip.clients import rocm

_PACKAGE, _SERIES = "cupy-rocm-7-0", "14.2"


@cache
def prepare() -> bool:
    """False for a CuPy that was built for CUDA, which is left alone."""
    found = {each.name: each.version for each in _distributions()}
    if not any("rocm" in name for name in found):
        _warn_without_gpu(found)
        return False
    if not found.get(_PACKAGE, "").startswith(f"{_SERIES}."):
        have = ", ".join(f"{name} {version}" for name, version in found.items())
        raise ImportError(f"anyhip runs {_PACKAGE} {_SERIES}, not {have}: install anyhip[cupy]")
    rocm.provide()
    return True


def _distributions() -> list[metadata.Distribution]:
    """Those beside the CuPy that is being imported. Their folders' names are quick to read."""
    beside = os.path.dirname(_folder())
    names = [each for each in os.listdir(beside) if each.endswith(".dist-info")]
    return [
        metadata.Distribution.at(os.path.join(beside, name))
        for name in names
        if name.startswith(("cupy-", "cupy_", "amd_cupy"))
    ]


def _folder() -> str:
    spec = find_spec("cupy")
    assert spec is not None and spec.origin is not None
    return os.path.dirname(spec.origin)


def _warn_without_gpu(found: dict[str, str]) -> None:
    from anyhip.backend.cuda.probe import gpu_count

    if not gpu_count():
        warnings.warn(
            f"{', '.join(found) or 'this CuPy'} was built for CUDA, and there is no NVIDIA GPU. To"
            " run CuPy on the CPU, uninstall it and install anyhip[cupy]",
            RuntimeWarning,
            stacklevel=1,
        )


def adapt() -> None:
    if not prepare():
        return
    from anyhip.clients import cupy_memory, cupy_sorting

    cuda = sys.modules["cupy"].cuda
    for name in "sort", "argsort", "lexsort":
        setattr(cuda.thrust, name, getattr(cupy_sorting, name))
    cuda.cub.available = False
    for name in dir(cuda.cub):
        if name.startswith("device_"):
            setattr(cuda.cub, name, _refuse_cub)
        elif name.startswith("cub_"):  # Given None, CuPy goes on to its own kernels.
            setattr(cuda.cub, name, lambda *arguments, **named: None)
    if settings().check:
        cuda.set_allocator(cupy_memory.allocate)


def _refuse_cub(*arguments: object, **named: object) -> NoReturn:
    raise RuntimeError("cupy.cuda.cub holds code for AMD's GPUs only, which anyhip cannot run")


def load_distributions() -> None:
    """Build the random generators' kernels from CuPy's own source, to be found before its copy."""
    if prepare():
        from anyhip.driver.built_programs import built
        from anyhip.driver.tools import ToolFailed

        source = os.path.join(_folder(), "random", "cupy_distributions.cu")
        flags = ["-x", "hip", "-shared", "-fPIC", "-w", "-DCUPY_USE_HIP"]
        try:
            ctypes.CDLL(built(source, flags), ctypes.RTLD_GLOBAL)
        except ToolFailed:
            raise ImportError(f"anyhip could not build {source}: see the errors above") from None
