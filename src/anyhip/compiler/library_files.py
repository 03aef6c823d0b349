"""Tells the headers of the language and of its libraries from a program's own source."""

import re

_LIBRARY = re.compile(
    r"^/usr/(include|lib)/|/include/(anyhip|hip|c\+\+)/|/anyhip/compiler/"
    r"|/cccl/headers/|/ziglang/lib/|/cupy/_core/include/"
)


def is_library_file(path: str) -> bool:
    return _LIBRARY.search(path) is not None
