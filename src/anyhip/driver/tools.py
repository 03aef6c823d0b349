"""Starting other programs, and the two ways in which a command fails."""

import os
import sys
from collections.abc import Mapping, Sequence
from signal import SIG_DFL, SIGPIPE, SIGXFSZ, signal
from typing import NoReturn

_IGNORED_BY_PYTHON = (SIGPIPE, SIGXFSZ)


class UsageError(Exception):
    """A command line that cannot be carried out."""


class ToolFailed(Exception):
    """A tool failed, and has said why."""


def call(command: Sequence[str], errors: int = 2) -> None:
    """Run a tool to its end, on this process's standard streams or with another for `errors`."""
    streams = [(os.POSIX_SPAWN_DUP2, errors, 2)] * (errors != 2)
    pid = os.posix_spawn(
        command[0], list(command), os.environ, file_actions=streams, setsigdef=_IGNORED_BY_PYTHON
    )
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if status < 0:
        print(f"anyhip: {command[0]} was killed by signal {-status}", file=sys.stderr)
    if status:
        raise ToolFailed


def require_distinct(output: str, program: str) -> None:
    if os.path.exists(output) and os.path.exists(program) and os.path.samefile(output, program):
        raise UsageError(f"the output would overwrite {program}")


def spawn(command: Sequence[str], variables: Mapping[str, str]) -> int:
    """Start a program as `become` would, but as a child, whose id this returns."""
    environment = {**_inherited_environment(), **variables}
    try:
        return os.posix_spawn(
            command[0], list(command), environment, setsigdef=_IGNORED_BY_PYTHON, setsigmask=()
        )
    except OSError as error:
        raise UsageError(f"cannot run {command[0]}: {error.strerror}") from None


def become(command: Sequence[str], variables: Mapping[str, str]) -> NoReturn:
    """Replace this process, so that the caller sees the program's own status and signals."""
    for number in _IGNORED_BY_PYTHON:
        signal(number, SIG_DFL)
    sys.stdout.flush()
    try:
        os.execve(command[0], list(command), {**_inherited_environment(), **variables})
    except OSError as error:
        raise UsageError(f"cannot run {command[0]}: {error.strerror}") from None


def _inherited_environment() -> dict[str, str]:
    """The environment without the LC_CTYPE that Python sets when it starts in the C locale."""
    with open("/proc/self/environ", "rb") as file:
        first = dict(os.fsdecode(item).partition("=")[::2] for item in file.read().split(b"\0"))
    environment = {name: value for name, value in os.environ.items() if name != "LC_CTYPE"}
    if "LC_CTYPE" in first:
        environment["LC_CTYPE"] = first["LC_CTYPE"]
    return environment
