"""`anyhip trace`. The program runs as a child, so that one table sums up all its processes."""

import os
import sys

from anyhip.capi import library
from anyhip.cli import run
from anyhip.driver.tools import UsageError, require_distinct
from anyhip.trace import summary
from anyhip.trace.perfetto import append, read


def main(arguments: list[str]) -> None:
    if len(arguments) < 3 or arguments[0] not in ("-o", "--output"):
        raise UsageError("write it as: anyhip trace -o OUT.json FILE [ARGS]")
    path = os.path.abspath(arguments[1])
    require_distinct(path, arguments[2])
    open(path, "wb").close()
    append(path, iter(()))
    command, variables = run.prepare(arguments[2:], [])
    variables |= {"ANYHIP_TRACE": path, "NVTX_INJECTION64_PATH": library.path()}
    status = run.as_child(command, variables)
    if status < 0:
        print(f"anyhip trace: the program was killed by signal {-status}", file=sys.stderr)
        status = 128 - status
    if os.path.isfile(path):
        print(summary.table(read(path)), end="", file=sys.stderr)
    sys.exit(status)
