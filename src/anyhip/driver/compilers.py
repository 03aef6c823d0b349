"""The commands hipcc, nvcc and clang++."""

import re
import sys
import tempfile
import time
from pathlib import Path

from anyhip.compiler import toolchain
from anyhip.compiler.frontend import compiling
from anyhip.driver import nvcc_options, root
from anyhip.driver.build import build
from anyhip.driver.job import CLANG, HIPCC, NVCC, Driver, Job, flags_in
from anyhip.driver.tools import call

_QUESTION = re.compile(r"-v|--version|-dump\w+|--?print-.*")
_HELP = """\
usage: anyhip {0} [FLAGS] FILE...

Compiles and links HIP or CUDA C++ into a program that runs on every anyhip device.
It takes the flags of {0}; docs/commands.md lists those that it treats specially."""


def hipcc(arguments: list[str]) -> None:
    if "--version" in arguments:
        print(f"HIP version: {root.hip_version()}", flush=True)
    _drive("hipcc", HIPCC, arguments, _hipcc_extras())


def clang(arguments: list[str]) -> None:
    """Hipcc for CMake, which refuses a compiler of that name. C++ files stay C++."""
    _drive("clang++", CLANG, arguments, [])


def nvcc(arguments: list[str]) -> None:
    if {"--version", "-V"} & set(arguments):
        release = root.cuda_release()
        print(f"nvcc: anyhip's driver\nCuda compilation tools, release {release}, V{release}.0")
    elif {"--help", "-h"} & set(arguments):
        print(_HELP.format("nvcc"))
    else:
        build(_nvcc_job(arguments))


def build_program(source: str, key: str, added: list[str]) -> bytes:
    """The program of one source file, which is also stored in the cache."""
    text = Path(source).read_bytes()
    # HIP programs are often named .cu.
    is_cuda = source.endswith(".cu") and not re.search(rb"#\s*include\s*[<\"]hip/", text)
    with tempfile.TemporaryDirectory(prefix="anyhip-") as scratch:
        program, depends = Path(scratch, "program"), f"{scratch}/depends"
        flags = ["-O2", *added, source, "-o", str(program), "-MD", "-MF", depends]
        job = _nvcc_job(flags) if is_cuda else Job(HIPCC, [*flags, *_hipcc_extras()])
        started = time.time()
        build(job)
        code = program.read_bytes()
        read = [*compiling.dependencies(depends), *job.paths, *job.archives()]
    compiling.keep(key, code, read, job.host, started)
    return code


def _hipcc_extras() -> list[str]:
    return [*flags_in("HIPCC_COMPILE_FLAGS_APPEND"), *flags_in("HIPCC_LINK_FLAGS_APPEND")]


def _nvcc_job(arguments: list[str]) -> Job:
    words = [*flags_in("NVCC_PREPEND_FLAGS"), *arguments, *flags_in("NVCC_APPEND_FLAGS")]
    return Job(NVCC, nvcc_options.translate(words))


def _drive(name: str, driver: Driver, arguments: list[str], extra: list[str]) -> None:
    if {"--help", "-h"} & set(arguments):
        print(_HELP.format(name))
        return
    job = Job(driver, [*arguments, *extra])
    if "-v" in arguments:
        # CMake finds the root in this line.
        found = f"Found HIP installation: {root.ensure()}, version {root.hip_version()}"
        print(found, file=sys.stderr, flush=True)
    if not job.paths and any(map(_QUESTION.fullmatch, arguments)):
        call([*toolchain.clang(), *filter(_QUESTION.fullmatch, arguments)])
    else:
        build(job)
