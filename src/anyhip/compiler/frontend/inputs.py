"""The files that a compilation reads, on which its entry in the cache depends."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from anyhip.compiler import cache, toolchain

_INCLUDE_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")
_Tree = dict[str, "_Tree"]  # Paths, by their parts.


def surroundings(source: str, options: Sequence[str]) -> list[str | None]:
    """What else decides which files are found. In another folder, relative paths find others."""
    relative = "include" in source or any(o.startswith(("-I", "-i")) for o in options)
    return [*map(os.environ.get, _INCLUDE_VARIABLES), os.getcwd() if relative else ""]


def recording(path: str) -> list[str]:
    """Options that make clang list the files in one that `dependencies` reads."""
    return toolchain.direct("-dependency-file", path, "-MT", "x", "-sys-header-deps")


def keep(
    key: str, entry: bytes, read: Sequence[str], options: Sequence[str], started: float
) -> None:
    """Cache the result of a compilation, unless a file that it read was edited while it ran."""
    read = [*dict.fromkeys(read)]
    if not any(_changed_since(path, started) for path in read):
        cache.store(key, entry, {*read, *_rivals(read, options)})


def contents(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def dependencies(path: str) -> Iterator[str]:
    """The prerequisites in a file with one make rule."""
    return prerequisites(os.fsdecode(contents(path)))


def prerequisites(rule: str) -> Iterator[str]:
    for word in re.findall(r"(?:\\.|\S)+", rule.replace("\\\n", " ").partition(":")[2]):
        yield os.path.join(os.getcwd(), re.sub(r"\\([ #])", r"\1", word).replace("$$", "$"))


def _rivals(read: Sequence[str], options: Sequence[str]) -> Iterator[str]:
    """Where a new header would be found in place of one of the user's that was read."""
    joined = [
        o[2:] or after
        for o, after in zip(options, [*options[1:], ""], strict=False)
        if o[:2] == "-I"
    ]
    folders = {os.path.join(os.path.abspath(folder), "") for folder in (".", *joined)}
    paths = [p for p in map(os.path.normpath, read) if not p.startswith(toolchain.INCLUDE)]
    names: _Tree = {}
    for name in (p[len(found) :] for p in paths for found in folders if p.startswith(found)):
        tree = names
        for part in name.split("/"):
            tree = tree.setdefault(part, {})
    for folder in folders:
        yield from _places(folder, names)


def _places(folder: str, names: _Tree) -> Iterator[str]:
    """The names within a folder. An inner folder that is absent stands for all below it."""
    for name, inner in names.items():
        if inner and os.path.isdir(folder + name):
            yield from _places(f"{folder}{name}/", inner)
        else:
            yield folder + name


def _changed_since(path: str, moment: float) -> bool:
    try:
        return os.stat(path).st_ctime >= moment
    except OSError:
        return True
