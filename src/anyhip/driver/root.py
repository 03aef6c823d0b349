"""A folder laid out like an installation of ROCm or CUDA, for build systems to point at.

Its path depends only on where anyhip is installed, so it is the same after an upgrade and when it
is made again. It holds scripts and links; no built program needs it.
"""

import hashlib
import os
import shlex
import sys
from pathlib import Path

from anyhip.capi import library
from anyhip.compiler import cache, toolchain
from anyhip.driver.job import RUNTIME_LIBRARIES

_HERE = Path(__file__).parent
# Build files want the name of an AMD GPU, and pass over gfx000. Any name builds the same bundle.
_ARCHITECTURE = "gfx900"


def main(arguments: list[str]) -> None:
    print(ensure())


def hip_version() -> str:
    from anyhip.capi import abi

    return f"{abi.HIP_VERSION_MAJOR}.{abi.HIP_VERSION_MINOR}.{abi.HIP_VERSION_PATCH}-anyhip"


def cuda_release() -> str:
    from anyhip.capi.cuda_abi import CUDA_VERSION

    return f"{CUDA_VERSION // 1000}.{CUDA_VERSION % 1000 // 10}"


def ensure() -> Path:
    """The root, made or repaired. Each entry appears at once, so processes may race here."""
    # Build folders hold the root's path, so what is hashed here must never change.
    place = f"{sys.prefix}\0{_HERE.parent}/cli"
    installation = hashlib.sha256(os.fsencode(place)).hexdigest()[:12]
    root = Path(cache.directory()) / "roots" / installation
    for name, wanted in _layout(root).items():
        if _read(root / name) != wanted:
            _replace(root / name, wanted)
    return root


def _layout(root: Path) -> dict[str, str | Path]:
    """Each entry is the text of a file or the target of a link."""
    runtime = Path(library.path())
    layout: dict[str, str | Path] = {
        "include": Path(toolchain.INCLUDE),
        "lib64": Path("lib"),
        "lib/llvm": Path("../llvm"),
        "bin/amdclang++": Path("../llvm/bin/clang++"),
        "bin/rocm_agent_enumerator": f"#!/bin/sh\necho {_ARCHITECTURE}\n",
        "llvm/bin/clang++": _command("clang++"),
        "llvm/bin/clang-cpp": _script(*toolchain.clang(), "--driver-mode=cpp"),
        "nvvm/libdevice/README": "CMake knows a CUDA toolkit by this folder.\n",
        "llvm/bin/ld.lld": _script(toolchain.ZIG, "ld.lld"),
    }
    layout |= {f"bin/{name}": _command(name) for name in ("hipcc", "nvcc", "hipconfig")}
    layout |= {f"lib/lib{name}.so": runtime for name in RUNTIME_LIBRARIES}
    version = hip_version().partition("-")[0]
    major, minor, _ = version.split(".")
    values = {"ROOT": root, "LIBRARY": runtime, "VERSION": version, "MAJOR": major, "MINOR": minor}
    for kind in ("config", "config-version"):
        text = (_HERE / f"cmake/hip-{kind}.cmake").read_text()
        for name, value in values.items():
            text = text.replace(f"@{name}@", str(value))
        for package in ("hip", "hip-lang", "hiprtc"):
            layout[f"lib/cmake/{package}/{package}-{kind}.cmake"] = text
    return layout


def _command(name: str) -> str:
    """A script for `anyhip NAME` that neither PYTHONPATH nor the current folder can mislead."""
    packages = str(_HERE.parent.parent)
    code = f"import sys; sys.path.append({packages!r}); import anyhip.__main__"
    same_root = f"export ANYHIP_CACHE={shlex.quote(cache.directory())}\n"
    return _script(sys.executable, "-E", "-P", "-c", code, name, first=same_root)


def _script(*command: str, first: str = "") -> str:
    return f'#!/bin/sh\n{first}exec {shlex.join(command)} "$@"\n'


def _read(path: Path) -> str | Path | None:
    try:
        return path.readlink() if path.is_symlink() else os.fsdecode(path.read_bytes())
    except FileNotFoundError:
        return None


def _replace(path: Path, entry: str | Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    new = path.with_name(f".{path.name}.{os.urandom(8).hex()}")
    if isinstance(entry, Path):
        new.symlink_to(entry)
    else:
        new.write_bytes(os.fsencode(entry))
        new.chmod(0o755 if entry.startswith("#!") else 0o644)
    new.replace(path)
