"""`anyhip check`. The program runs as a child, so that its findings outlast it."""

import os
import signal
import sys
import tempfile
from collections.abc import Callable

from anyhip.check import report
from anyhip.cli import run
from anyhip.driver.tools import UsageError, require_distinct, spawn

FOUND = 66

_LINES = ["-g"]


def main(arguments: list[str]) -> None:
    out = None
    if arguments and arguments[0].startswith("--json"):
        option, equals, out = arguments[0].partition("=")
        out, arguments = (
            (out, arguments[1:]) if equals else ("".join(arguments[1:2]), arguments[2:])
        )
        if option != "--json" or not (out and arguments):
            raise UsageError("write it as: anyhip check [--json OUT] FILE [ARGS]")
        require_distinct(out, arguments[0])
    command, variables = run.prepare(arguments, _LINES)
    if out is not None:
        open(out, "wb").close()
    with tempfile.NamedTemporaryFile(prefix="anyhip-check-") as log:
        status = _wait(lambda: spawn(command, {**variables, "ANYHIP_CHECK": log.name}))
        findings = report.read(log)
    if status < 0:
        print(f"anyhip check: the program was killed by signal {-status}", file=sys.stderr)
        status = 128 - status
    if findings:
        print(report.to_text(findings), end="", file=sys.stderr)
    if out is not None:
        with open(out, "w") as file:
            file.write(report.to_json(findings, status))
    sys.exit(FOUND if report.errors(findings) else status)


def _wait(start: Callable[[], int]) -> int:
    """Run the program, and pass it the signals that would have stopped this process."""
    watched = {signal.SIGCHLD, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, watched)
    try:
        child = start()
        while not (ended := os.waitpid(child, os.WNOHANG))[0]:
            info = signal.sigwaitinfo(watched)
            if info.si_signo != signal.SIGCHLD and info.si_pid:  # A terminal signals both of us.
                os.kill(child, info.si_signo)
        return os.waitstatus_to_exitcode(ended[1])
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
