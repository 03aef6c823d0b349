"""`anyhip run`. A cached program starts without the build machinery being imported."""

import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NoReturn

from anyhip.base import memfd
from anyhip.capi import library
from anyhip.compiler import cache
from anyhip.driver.tools import UsageError, become

_SOURCES = (".hip", ".HIP", ".cu", ".CU", ".cpp", ".cc", ".cxx", ".c++", ".C", ".c")
_FLAG_VARIABLES = ("HIPCC_", "NVCC_", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
_KEEP_SECONDS = 24 * 3600


def main(arguments: list[str]) -> None:
    start(arguments, {})


def start(arguments: list[str], variables: Mapping[str, str]) -> NoReturn:
    """Become the program that `FILE [ARGS]` names, with these variables added."""
    command, needed = prepare(arguments, [])
    become(command, {**needed, **variables})


def prepare(arguments: list[str], flags: list[str]) -> tuple[list[str], dict[str, str]]:
    """The command for `FILE [ARGS]` and its variables. A source is built with these flags added."""
    if not arguments:
        raise UsageError("name a .hip, .cu or .py file, or a program")
    file, *rest = arguments
    if not os.path.isfile(file):
        file = _on_path(file)
    if file.endswith(".py"):
        return [sys.executable, "--", file, *rest], {}
    # Whichever installation a program was linked against, it runs on this one.
    folders = [os.path.dirname(library.path()), os.environ.get("LD_LIBRARY_PATH", "")]
    variables = {"LD_LIBRARY_PATH": ":".join(filter(None, folders))}
    if file.endswith(_SOURCES):
        file = _built(os.path.abspath(file), flags)
    elif not os.access(file, os.X_OK):
        raise UsageError(f"{file} is not executable, and is no .hip, .cu or .py file")
    return [os.path.join(".", file), *rest], variables


def _on_path(name: str) -> str:
    import shutil

    found = shutil.which(name)
    if found is None:
        raise UsageError(f"no such file: {name}")
    return found


def _built(source: str, added: list[str]) -> str:
    flags = sorted(item for item in os.environ.items() if item[0].startswith(_FLAG_VARIABLES))
    # Flags may hold relative paths.
    key = cache.key("program", source, added, flags, os.getcwd() if flags else "", library.FOLDER)
    program = cache.fetch(key)
    if program is None:
        from anyhip.driver.compilers import build_program

        program = build_program(source, key, added)
    name = os.path.splitext(os.path.basename(source))[0]
    try:
        return _on_disk(program, f"{name[:100]}-{cache.digest(program).hex()[:16]}")
    except OSError:
        descriptor = memfd.create(name[:100], inheritable=True)
        with open(descriptor, "wb", closefd=False) as file:
            file.write(program)
        return f"/proc/self/fd/{descriptor}"


def _on_disk(program: bytes, name: str) -> str:
    """A real file, since debuggers read it and programs may start themselves again."""
    folder = os.path.join(cache.directory(), "programs")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    status = os.stat(folder)
    if status.st_uid != os.geteuid() or os.statvfs(folder).f_flag & os.ST_NOEXEC:
        raise PermissionError(folder)
    path = os.path.join(folder, name)
    with suppress(FileNotFoundError), open(path, "rb") as old:
        if old.read() == program:
            os.utime(path)
            return path
    for entry in os.scandir(folder):
        with suppress(OSError):
            if time.time() - entry.stat().st_mtime > _KEEP_SECONDS:
                os.unlink(entry.path)
    draft = f"{path}.{os.urandom(8).hex()}"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o700), "wb") as new:
        new.write(program)
    os.replace(draft, path)
    return path
