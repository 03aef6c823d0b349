"""Native code that is linked into lowered kernels. Each file is compiled once, into the cache."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from anyhip.compiler import cache, toolchain


@contextmanager
def linked(name: str, command: Sequence[str], machine: str = "") -> Iterator[list[str]]:
    """Options that make clang link what it needs of a file, as `command` compiles it.

    `name` is a path within this package.
    """
    with tempfile.NamedTemporaryFile(prefix="anyhip-", suffix=".bc") as file:
        file.write(_bitcode(name, command, machine))
        file.flush()
        yield toolchain.linking(file.name)


def defined_in(name: str, command: Sequence[str]) -> list[str]:
    """The functions of a file of device code."""

    def find() -> bytes:
        text = toolchain.convert(_bitcode(name, command), "-S")
        return b" ".join(re.findall(rb"\ndefine [^@]*@([^(]+)", text))

    return cache.remember(cache.key("names", name, [*command]), find).decode().split()


def _bitcode(name: str, command: Sequence[str], machine: str = "") -> bytes:
    folders = ["-I", toolchain.INCLUDE, "-I", os.path.dirname(toolchain.HOME)]
    command = [*command, *folders, *toolchain.ALLOW_UNSET, "-O2", "-c", "-emit-llvm"]
    command += [os.path.join(toolchain.HOME, name)]
    key = cache.key("support", command, machine)
    return cache.remember(key, lambda: toolchain.run(command).data)
