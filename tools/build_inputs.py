"""What each file that is built in place was built from, so that a stale one is always noticed.

Beside each built file lies a record of its command and of the content of every input. The build
makes a file again when its record differs, and the tests refuse to start.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "src"
PACKAGE = SOURCE / "anyhip"
C_LIBRARY = PACKAGE / "capi/lib/libamdhip64.so"
GENERATED = PACKAGE / "capi/abi.py"  # Its record stands for all that the table generates.
TABLES = [
    *(PACKAGE / "capi/table").glob("**/"),
    *(PACKAGE / name for name in ("capi/generator", "libraries/table", "libraries/generator")),
    PACKAGE / "base/status.py",
]
_SOURCE_SUFFIXES = {".api", ".txt", ".py", ".c", ".cpp", ".h", ".hpp"}


def cython_sources() -> list[Path]:
    """Every .pyx, and every .py that has a .pxd beside it."""
    hot = [path for path in PACKAGE.rglob("*.py") if path.with_suffix(".pxd").exists()]
    return sorted([*hot, *PACKAGE.rglob("*.pyx")])


def record(output: Path, inputs: Iterable[Path], command: str = "") -> None:
    """A folder among the inputs stands for the sources in it, so that a new one counts too."""
    paths = {path.resolve() for path in inputs}
    names = sorted(str(path.relative_to(ROOT)) for path in paths if _is_ours(path))
    contents = {"command": command, "inputs": {name: _digest(ROOT / name) for name in names}}
    _record_of(output).write_text(json.dumps(contents, indent=1))


def why_stale(output: Path, command: str | None = None) -> str:
    """Why the file must be built again, or nothing. With no `command`, only the inputs count."""
    if not (output.exists() and _record_of(output).exists()):
        return "it is not built"
    contents = json.loads(_record_of(output).read_text())
    if command not in (None, contents["command"]):
        return "its command has changed"
    changed = [name for name, was in contents["inputs"].items() if _digest(ROOT / name) != was]
    return f"{changed[0]} has changed" if changed else ""


def orphans() -> list[Path]:
    """Compiled modules whose source has moved or is no longer compiled. They still shadow."""
    wanted = {path.with_suffix("") for path in cython_sources()}
    built = PACKAGE.rglob("*.cpython-*.so")
    return [path for path in built if path.with_name(path.name.split(".")[0]) not in wanted]


def remove(output: Path) -> None:
    output.unlink(missing_ok=True)
    _record_of(output).unlink(missing_ok=True)


def stale_files() -> list[str]:
    """A line for each built file that does not match the sources."""
    modules = [path.with_suffix(EXTENSION_SUFFIXES[0]) for path in cython_sources()]
    reasons = {output: why_stale(output) for output in (GENERATED, C_LIBRARY, *modules)}
    reasons |= dict.fromkeys(orphans(), "it has no source")
    return [f"{path.relative_to(ROOT)}: {why}" for path, why in reasons.items() if why]


def _is_ours(path: Path) -> bool:
    """Cython's output, in build/, follows from inputs that are recorded themselves."""
    return path.is_relative_to(SOURCE) or path.parent == ROOT


def _record_of(output: Path) -> Path:
    return output.with_name(output.name + ".inputs")


@cache
def _digest(path: Path) -> str:
    if path.is_dir():
        sources = [each for each in sorted(path.iterdir()) if each.suffix in _SOURCE_SUFFIXES]
        data = b"".join(os.fsencode(each.name + _digest(each)) for each in sources)
    else:
        data = path.read_bytes() if path.exists() else b"absent"
    return hashlib.sha256(data).hexdigest()
