"""What the system's compiler adds to a build. Clang compiles host code in its place."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence

from anyhip.compiler import cache, toolchain
from anyhip.driver.tools import UsageError

_PLAIN_COMPILER = re.compile(r"(.*-)?(gcc|g\+\+|cc|c\+\+|clang(\+\+)?)(-[\d.]+)?")
_CHANGES_MACROS = re.compile(r"-m(?!llvm|64$).*|-Ofast|-f(fast-math|finite-math-only)")
_UNKNOWN = re.compile(
    r"error: (?:unknown argument:?|unsupported (?:option|argument '.*' to option)) '(.+?)'"
)
_NO_SOURCE = ["-x", "c++", os.devnull]


def find(name: str) -> str:
    """The path of a compiler that `-ccbin` names, by itself or by its folder."""
    found = shutil.which(os.path.join(name, "g++") if os.path.isdir(name) else name)
    if found is None:
        raise UsageError(f"cannot find the host compiler {name}")
    return os.path.abspath(found)


def flags_of(compiler: str) -> list[str]:
    """Flags that give clang this compiler's C++ library, and what an MPI wrapper adds."""
    flags = []
    runtime = _answer([compiler, "-print-libgcc-file-name"]).strip()
    if os.path.exists(os.path.join(os.path.dirname(runtime), "libstdc++.so")):
        flags.append(f"--gcc-install-dir={os.path.dirname(runtime)}")
    if not _PLAIN_COMPILER.fullmatch(os.path.basename(compiler)):
        words = shlex.split(_answer([compiler, "-show"]))
        flags += [word for word in words if re.match("-[IDLl].|-pthread", word)]
    return flags


def without_gcc_only(flags: Sequence[str], compiler: str) -> list[str]:
    """The flags, less those that clang does not know and that compiler does."""
    doubtful = [flag for flag in flags if flag.startswith(("-f", "-m", "-g", "-no-", "--no-"))]
    if not doubtful:
        return list(flags)
    probe = [*toolchain.clang(), "-###", "-ferror-limit=0", "-c", *_NO_SOURCE, *doubtful]
    named = _UNKNOWN.findall(subprocess.run(probe, capture_output=True, text=True).stderr)
    unknown = [f for f in doubtful if f in named or f.partition("=")[0] + "=" in named]
    dropped = [flag for flag in unknown if _answer([compiler, flag, "-E", *_NO_SOURCE])]
    return [flag for flag in flags if flag not in dropped]


def macros_of(flags: Sequence[str]) -> list[str]:
    """Definitions of the macros that the host's flags set, such as `__AVX2__`. The device pass
    needs them, or the two sides could disagree on a type's layout."""
    chosen = [flag for flag in flags if _CHANGES_MACROS.fullmatch(flag)]
    if not chosen:
        return []
    ask = [*toolchain.clang(), "-dM", "-E", *_NO_SOURCE]
    added = set(_answer([*ask, *chosen]).splitlines()) - set(_answer(ask).splitlines())
    definitions = sorted(line.split(" ", 2)[1:] for line in added)
    return [word for name, value in definitions for word in (f"-U{name}", f"-D{name}={value}")]


def openmp_header() -> list[str]:
    """The flag that tells our omp.h where GCC's is, if there is one."""
    key = cache.key("omp.h")
    header = cache.fetch(key)
    if header is None:
        path = _answer([*toolchain.clang(), "-print-file-name=include/omp.h"]).strip()
        if not os.path.isabs(path):
            return []
        cache.store(key, header := os.fsencode(path), [path])
    return [f'-D__ANYHIP_OMP_H__="{os.fsdecode(header)}"']


def gcc_version(compiler: str) -> tuple[int, int]:
    """Clang has no full version to give, and counts as the GCC whose formats it writes."""
    major, minor = (_answer([compiler, "-dumpfullversion"]) or "11.1").split(".")[:2]
    return int(major), int(minor)


def _answer(command: Sequence[str]) -> str:
    """What a command prints, or nothing if it fails."""
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
    return "" if done.returncode else os.fsdecode(done.stdout)
