"""`anyhip cover`. The program runs as a child, so that what it ran outlasts it."""

import mmap
import os
import sys
import tempfile
from contextlib import suppress

from anyhip.base.errors import Error
from anyhip.cli import run
from anyhip.compiler.bundle import MAGIC, Bundle
from anyhip.compiler.instrument import cover_folder
from anyhip.cover import tracefile
from anyhip.driver.tools import UsageError, require_distinct


def main(arguments: list[str]) -> None:
    if len(arguments) < 3 or arguments[0] not in ("-o", "--output"):
        raise UsageError("write it as: anyhip cover -o OUT.info FILE [ARGS]")
    output = os.path.abspath(arguments[1])
    require_distinct(output, arguments[2])
    command, variables = run.prepare(arguments[2:], [cover_folder.MARKED])
    tracefile.begin(output)
    with tempfile.TemporaryDirectory(prefix="anyhip-cover-", ignore_cleanup_errors=True) as folder:
        _add_own_modules(folder, command[0])
        status = run.as_child(command, variables | tracefile.variables(folder))
        summary = tracefile.write(folder, output)
    if status < 0:
        print(f"anyhip cover: the program was killed by signal {-status}", file=sys.stderr)
        status = 128 - status
    print(summary, end="", file=sys.stderr)
    sys.exit(status)


def _add_own_modules(folder: str, program: str) -> None:
    """A program that launches nothing never shows its kernels to the runtime."""
    with (
        suppress(PermissionError, ValueError),  # It cannot be read, or is empty.
        open(program, "rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
    ):
        start = -1
        while (start := data.find(MAGIC, start + 1)) >= 0:
            with suppress(Error):  # Those bytes begin no bundle.
                size = Bundle.length(lambda at, size: data[start + at : start + at + size])
                cover_folder.add_module(folder, Bundle.parse(data[start : start + size]))
