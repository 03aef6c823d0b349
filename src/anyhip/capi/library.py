"""Where libamdhip64.so is, and how it learns which Python to start."""

import os
import sys

FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "lib")
DRIVER_FOLDER = os.path.join(FOLDER, "driver")  # It has anyhip's libcuda.so.1.
RECORD = "python-{}.{}.v1".format(*sys.version_info)


def record_interpreter(folder: str = FOLDER) -> None:
    """Note this interpreter beside the library, as two lines: its executable and its libpython."""
    from find_libpython import find_libpython

    scratch = os.path.join(folder, f"{RECORD}.{os.getpid()}")
    with open(scratch, "w") as file:
        file.write(f"{sys.executable}\n{find_libpython() or ''}\n")
    os.replace(scratch, os.path.join(folder, RECORD))


def path() -> str:
    """The library, ready to be linked into programs that will run this installation."""
    try:
        with open(os.path.join(FOLDER, RECORD)) as file:
            current = file.readline().rstrip("\n") == sys.executable
    except OSError:
        current = False
    # Where it cannot be written, the library looks for the interpreter in the folders above it.
    if not current and os.access(FOLDER, os.W_OK):
        record_interpreter()
    return os.path.join(FOLDER, "libamdhip64.so")
