"""Shared libraries to link against, which make a program name the real library by its full path.

A program that g++ links then starts with no run path, and does not depend on the root.
"""

import os
import tempfile
from pathlib import Path

from anyhip.base import elf
from anyhip.compiler import toolchain
from anyhip.driver.tools import call


def is_current(stub: Path, library: str) -> bool:
    try:
        return stub.stat().st_mtime_ns == os.stat(library).st_mtime_ns
    except FileNotFoundError:
        return False


def make(stub: Path, library: str) -> None:
    """The stub has the library's symbols and time, and the library's path as its soname."""
    status, data = os.stat(library), Path(library).read_bytes()
    table = next(each for each in elf.sections(data) if each.kind == elf.DYNAMIC_SYMBOLS)
    names = {each.name for each in elf.symbols(data, table) if each.is_exported_function}
    assembly = "".join(
        f".globl {name}\n.type {name},@function\n{name}:\n" for name in sorted(names)
    )
    stub.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=stub.parent) as scratch:
        source, code, made = (os.path.join(scratch, name) for name in ("stub.s", "stub.o", "stub"))
        Path(source).write_text(assembly + "ud2\n")
        call([*toolchain.clang(), "-Qunused-arguments", "-c", source, "-o", code])
        # If the stub itself is loaded, the filter leads to the library. That needs another
        # spelling of the path, or the loader would take the stub for it.
        itself = os.path.join(os.path.dirname(library), ".", os.path.basename(library))
        names_of_library = [f"--soname={library}", f"--filter={itself}"]
        call([toolchain.ZIG, "ld.lld", "-shared", *names_of_library, code, "-o", made])
        os.utime(made, ns=(status.st_atime_ns, status.st_mtime_ns))
        os.replace(made, stub)
