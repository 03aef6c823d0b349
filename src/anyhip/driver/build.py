"""Carries out a compiler command line.

The host pass comes first, so a file with no kernel and no device variable is compiled only once.
"""

import hashlib
import os
import sys
import tempfile
from pathlib import Path

from anyhip.capi import library
from anyhip.compiler import toolchain
from anyhip.compiler.bundle import Bundle
from anyhip.compiler.frontend import compiling
from anyhip.driver import embed, root
from anyhip.driver.job import Goal, Job, Source
from anyhip.driver.tools import UsageError, call

_HOST_STEP = {
    Goal.PREPROCESSED: "-E",
    Goal.DIAGNOSTICS: "-fsyntax-only",
    Goal.ASSEMBLY: "-S",
    Goal.OBJECT: "-c",
}
_OPENMP_VERSION = "-D_OPENMP=202011"


def build(job: Job) -> None:
    if not job.paths and not any(str(item).startswith("-l") for item in job.inputs):
        raise UsageError("no input files")
    if job.output and any(_same_file(job.output, path) for path in job.paths):
        raise UsageError(f"the output {job.output} is also an input")
    with tempfile.TemporaryDirectory(prefix="anyhip-") as scratch:
        builder = _Builder(job, Path(scratch))
        if job.goal in (Goal.DEVICE_LINK, Goal.ARCHIVE, Goal.PROGRAM):
            builder.combine()
        else:
            builder.translate_each()


def _same_file(first: str, second: str) -> bool:
    return os.path.realpath(first) == os.path.realpath(second)


class _Builder:
    def __init__(self, job: Job, scratch: Path) -> None:
        self._job = job
        self._scratch = scratch
        self._files_made = 0

    def translate_each(self) -> None:
        job = self._job
        if not job.sources:
            raise UsageError("no source files")
        if job.output and len(job.sources) > 1:
            raise UsageError("-o names one output, but there are several source files")
        for source in job.sources:
            named = Path(source.path).stem + job.goal.value
            output = job.output or ("-" if job.goal is Goal.PREPROCESSED else named)
            if job.goal is not Goal.BUNDLE:
                self._translate(source, job.goal, output, target=output)
                continue
            source = self._readable_twice(source)
            if job.writes_dependencies:
                self._translate(source, Goal.PREPROCESSED, os.devnull, target=output)
            _write(output, self._bundle(source, []))

    def combine(self) -> None:
        job = self._job
        output = job.output or f"a{job.goal.value}"
        arguments, files = [], list(job.files)
        for item in job.inputs:
            if isinstance(item, Source):
                files.append(self._temporary(".o"))
                self._translate(item, Goal.OBJECT, files[-1], target=output)
            arguments.append(files[-1] if isinstance(item, Source) else item)
        if job.goal is Goal.ARCHIVE:
            Path(output).unlink(missing_ok=True)
            call([toolchain.ZIG, "ar", "rcs", output, *files])
            return
        # A partial link leaves device code relocatable too.
        bundles = {} if "-r" in arguments else embed.unlinked([*files, *job.archives()])
        if bundles or job.goal is Goal.DEVICE_LINK:
            parts = [Bundle.parse(bundle) for bundle in bundles.values()]
            merged = compiling.link(parts, job.device).to_bytes() if parts else b""
            device = self._assemble(embed.linked(bundles, merged))
            if job.goal is Goal.DEVICE_LINK:
                _write(output, Path(device).read_bytes())
                return
            arguments.append(device)
        self._link(arguments, output)

    def _link(self, arguments: list[str], output: str) -> None:
        job = self._job
        if job.openmp:
            bridge = self._temporary(".o")
            flags = ["-O1", "-fPIC", "-fvisibility=hidden", "-fno-exceptions", *_openmp_headers()]
            source = str(Path(__file__).parent / "native/openmp.cpp")
            call([*toolchain.clang(), *flags, "-c", source, "-o", bridge])
            arguments += [bridge, "-lgomp"]
        if "-fuse-ld=lld" in arguments:
            arguments.append(f"--ld-path={root.ensure()}/llvm/bin/ld.lld")
        if "-r" not in arguments:
            # The package's own folder outlives upgrades and the cache.
            arguments += [library.path(), "-Xlinker", "-rpath", "-Xlinker", library.FOLDER]
            arguments.append("-Wl,--enable-new-dtags")  # LD_LIBRARY_PATH may choose another.
        driver = [*toolchain.clang(), "--driver-mode=g++", "-Qunused-arguments"]
        call([*driver, *job.host, *arguments, "-o", output])

    def _translate(self, source: Source, goal: Goal, output: str, target: str) -> None:
        """Compile one file. `target` is what its dependency file names."""
        job = self._job
        flags = [*job.host, *job.dependency_flags(target), _HOST_STEP[goal], "-Qunused-arguments"]
        if job.openmp:
            flags += ["-Xclang", "-fopenmp", *_openmp_headers()]  # The driver refuses it for HIP.
        if not source.has_device_side:
            if not source.language.startswith("c++"):
                flags = [flag for flag in flags if not _is_cpp_standard(flag)]
            command = [*toolchain.clang(), "-fPIC", *flags, "-isystem", toolchain.INCLUDE]
            call([*command, "-x", source.language, source.path, "-o", output])
            return
        cuid = self._cuid(source, target)
        shared = [f"-cuid={cuid}"]
        source = self._readable_twice(source)
        command = [*toolchain.host_command(source.dialect), "-fPIC", *shared, *flags]
        command += ["-fgpu-rdc"] * job.relocatable + [source.path]
        if goal in (Goal.PREPROCESSED, Goal.DIAGNOSTICS):
            call([*command, "-o", output])
            if goal is Goal.DIAGNOSTICS and not job.host_only:
                self._bundle(source, shared)
            return
        host = self._temporary(goal.value)
        call([*command, "-o", host])
        code, unit = Path(host).read_bytes(), embed.unit_id(cuid)
        registers = embed.wants_bundle(code, unit)
        if registers and code.startswith(b"\x7fELF"):
            Path(host).write_bytes(embed.registering_first(code))
        if job.relocatable or registers:
            wrap = embed.relocatable if job.relocatable else embed.complete
            assembly = wrap(unit, b"" if job.host_only else self._bundle(source, shared))
            code = code + assembly.encode() if goal is Goal.ASSEMBLY else self._join(host, assembly)
        _write(output, code)

    def _cuid(self, source: Source, target: str) -> str:
        """What tells this compilation's static kernels from those of all others in a program."""
        identity = [os.path.abspath(source.path), os.path.abspath(target), *self._job.device]
        return hashlib.sha256(os.fsencode("\0".join(identity))).hexdigest()[:16]

    def _bundle(self, source: Source, flags: list[str]) -> bytes:
        job = self._job
        flags = [*job.device, *flags, "-Qunused-arguments"] + ["-fgpu-rdc"] * job.relocatable
        if job.openmp:
            flags += [_OPENMP_VERSION, *_openmp_headers()]
        compiled = compiling.compile_file(source.path, flags, dialect=source.dialect)
        sys.stderr.write(compiled.log)
        return compiled.bundle.to_bytes()

    def _readable_twice(self, source: Source) -> Source:
        if source.path != "-":
            return source
        copy = self._temporary(".stdin")
        Path(copy).write_bytes(sys.stdin.buffer.read())
        return source._replace(path=copy)

    def _assemble(self, assembly: str) -> str:
        source, output = self._temporary(".s"), self._temporary(".o")
        Path(source).write_text(assembly)
        call([*toolchain.clang(), "-Qunused-arguments", "-c", source, "-o", output])
        return output

    def _join(self, host: str, assembly: str) -> bytes:
        joined = self._temporary(".o")
        call([toolchain.ZIG, "ld.lld", "-r", host, self._assemble(assembly), "-o", joined])
        return Path(joined).read_bytes()

    def _temporary(self, suffix: str) -> str:
        self._files_made += 1
        return str(self._scratch / f"{self._files_made}{suffix}")


def _is_cpp_standard(flag: str) -> bool:
    return flag.startswith(("-std=", "--std=")) and "++" in flag


def _openmp_headers() -> list[str]:
    """Flags that find the omp.h of the system's GCC."""
    import subprocess

    query = [*toolchain.clang(), "-print-file-name=include/omp.h"]
    header = subprocess.run(query, capture_output=True, text=True, check=True).stdout.strip()
    if not os.path.isabs(header):
        raise UsageError("OpenMP needs GCC's libgomp and omp.h; install g++")
    return ["-idirafter", os.path.dirname(header)]


def _write(path: str, data: bytes) -> None:
    if path == "-":
        sys.stdout.buffer.write(data)
    else:
        Path(path).write_bytes(data)
