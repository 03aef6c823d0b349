"""`anyhip trace`."""

import os

from anyhip.capi import library
from anyhip.cli import run
from anyhip.driver.tools import UsageError, require_distinct
from anyhip.trace.perfetto import append


def main(arguments: list[str]) -> None:
    if len(arguments) < 3 or arguments[0] not in ("-o", "--output"):
        raise UsageError("write it as: anyhip trace -o OUT.json FILE [ARGS]")
    path = os.path.abspath(arguments[1])
    require_distinct(path, arguments[2])
    open(path, "wb").close()
    append(path, iter(()))
    run.start(arguments[2:], {"ANYHIP_TRACE": path, "NVTX_INJECTION64_PATH": library.path()})
