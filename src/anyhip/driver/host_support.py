"""Run-time support that clang's host code expects from LLVM's libraries, which its wheel lacks.

Each part is joined to the objects that need it, with weak symbols, so any linker can link them.
"""

import os
import re

from anyhip.compiler import cache, toolchain
from anyhip.driver import host_compiler

# Each file in native/, and a symbol of the objects that need it.
_PARTS = {
    "openmp.cpp": rb"__kmpc_",
    "coverage.cpp": rb"llvm_gcov_init",
    "sanitizers.cpp": rb"__[at]san_init",
}


def needed_by(code: bytes) -> list[bytes]:
    """The objects that this one needs."""
    return [compiled(name) for name, symbol in _PARTS.items() if re.search(symbol, code)]


def compiled(name: str) -> bytes:
    path = os.path.join(os.path.dirname(__file__), "native", name)
    flags = [
        "-O1",
        "-fPIC",
        "-fvisibility=hidden",
        "-fno-exceptions",
        "-isystem",
        toolchain.INCLUDE,
    ]
    command = [*toolchain.clang(), *flags, *host_compiler.openmp_header(), "-c", path]
    key = cache.key("host support", command)
    code = cache.fetch(key)
    if code is None:
        cache.store(key, code := toolchain.run(command).data, [path])
    return code
