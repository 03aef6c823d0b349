"""Where the headers of Thrust, CUB, libcu++ and NVTX are. They come from their makers' wheels."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from functools import cache

_OWN = os.path.join(os.path.dirname(os.path.abspath(__file__)), "include")
_IN_WHEELS = ("cuda/cccl/headers/include", "nvidia/nvtx/include")
_SEARCHING = ("-I", "-isystem")


@cache
def folders() -> list[str]:
    paths = (os.path.join(entry, folder) for folder in _IN_WHEELS for entry in sys.path if entry)
    return [*dict.fromkeys(filter(os.path.isdir, paths))]


def options() -> list[str]:
    """They follow the user's folders, so a project's own copy wins. Ours adds to the wheels'."""
    ours = os.path.join(_OWN, "libraries")
    return [word for folder in (ours, *folders()) for word in ("-cxx-isystem", folder)]


def without_root(options: Sequence[str]) -> Iterator[str]:
    """Drops a search of the root's headers, which would find the wheels' ahead of our additions."""
    words = iter(options)
    for word in words:
        flag = next((each for each in _SEARCHING if word.startswith(each)), "")
        given = [word, next(words, "")] if word in _SEARCHING else [word]
        folder = "".join(given).removeprefix(flag)
        if not flag or not _is_in_root(folder):
            yield from given


def _is_in_root(folder: str) -> bool:
    pairs = [(f"{folder}/anyhip", f"{_OWN}/anyhip"), *((folder, wheel) for wheel in folders())]
    return any(os.path.exists(given) and os.path.samefile(given, own) for given, own in pairs)
