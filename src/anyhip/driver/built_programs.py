"""Programs that are built on demand. Finding a cached one imports none of the driver."""

import os
import time
from contextlib import suppress

from anyhip.base import memfd
from anyhip.capi import library
from anyhip.compiler import cache

_FLAG_VARIABLES = ("HIPCC_", "NVCC_", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
_KEEP_SECONDS = 24 * 3600


def built(source: str, added: list[str]) -> str:
    """The path of what one source builds into, with these flags added."""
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
