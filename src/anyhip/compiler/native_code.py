"""Native code that is linked into lowered kernels. Each file is compiled once, into the cache."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from anyhip.compiler import cache, toolchain


@contextmanager
def linked(name: str, command: Sequence[str], machine: str = "") -> Iterator[list[str]]:
    """Options that make clang link what it needs of a file, as `command` compiles it.

    `name` is a path within this package.
    """
    path = os.path.join(toolchain.HOME, name)
    command = [
        *command,
        "-I",
        toolchain.INCLUDE,
        "-I",
        os.path.dirname(toolchain.HOME),
        *toolchain.ALLOW_UNSET,
        "-O2",
        "-c",
        "-emit-llvm",
        path,
    ]
    bitcode = cache.remember(
        cache.key("support", command, machine), lambda: toolchain.run(command).data
    )
    with tempfile.NamedTemporaryFile(prefix="anyhip-", suffix=".bc") as file:
        file.write(bitcode)
        file.flush()
        yield toolchain.linking(file.name)
