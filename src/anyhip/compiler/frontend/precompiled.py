"""Precompiled headers for text that is compiled at run time, where headers take most of the time.

One holds the language's headers and the `#include` lines that a source begins with. It is made when
those are wanted a second time, so that a single compilation pays nothing for it.
"""

from __future__ import annotations

import marshal
import re
import tempfile
import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from anyhip.base.errors import CompileError
from anyhip.compiler import cache, toolchain
from anyhip.compiler.frontend import inputs

OWN_NAME = "<stdin>"  # What clang calls the lines that a header took from the source.

_LINE = r"[ \t]*(?:{})[ \t]*(?://[^\n\\]*)?\r?\n"
_INCLUDE = _LINE.format(r'#[ \t]*include[ \t]*(?:<[^>\n]+>|"[^"\n]+")')
_BETWEEN = _LINE.format(r"/\*(?:[^*]|\*(?!/))*+\*/|#[ \t]*define[ \t](?:[^\n\\/]|/(?![*/]))*+|")
_START = re.compile(f"(?:(?:{_BETWEEN})*+{_INCLUDE})+")
_USERS_MACRO = re.compile(r"-D([A-Za-z]\w*)(?:[=(].*)?", re.DOTALL | re.ASCII)
_WORD = re.compile(rb"\b[A-Za-z]\w*")
_TOTAL = re.compile(r"^(\d+) warnings?( generated.*\n)", re.MULTILINE)
_WANTED = b"wanted"


class Header(NamedTuple):
    data: bytes  # Empty if it cannot be made.
    read: list[str]  # The files that it was made from.
    words: bytes  # The names in those, with a space on each side.
    log: str = ""  # Its warnings, which clang does not repeat.

    def whole_log(self, name: str, rest: str) -> str:
        """The warnings of a source of this name, given those that the rest of it drew."""
        logs = [self.log.replace(OWN_NAME, name), rest]
        totals = [found for log in logs if (found := _TOTAL.search(log))]
        if len(totals) < 2:
            return "".join(logs)
        count = sum(int(found[1]) for found in totals)
        return _TOTAL.sub("", "".join(logs)) + f"{count} warnings{totals[0][2]}"


def find(
    command: Sequence[str], source: str, shadowing: Collection[str]
) -> tuple[Header, str] | None:
    """A header for this command, and the rest of the source, whose lines keep their numbers.

    `shadowing` are the names of headers that the compilation has in memory.
    """
    start = None if shadowing else _START.match(source)
    for prefix in [start[0], ""] if start else [""]:
        header = _for_macros(command, prefix)
        if header and header.data:
            if any(path.endswith(f"/{name}") for name in shadowing for path in header.read):
                return None
            return header, "\n" * prefix.count("\n") + source[len(prefix) :]
    return None


def _for_macros(command: Sequence[str], prefix: str) -> Header | None:
    """Kernels that differ only in `-DSIZE=...` share a header, unless it mentions `SIZE`."""
    names = {word: found[1].encode() for word in command if (found := _USERS_MACRO.fullmatch(word))}
    header = _remembered([word for word in command if word not in names], prefix)
    if header and any(not header.data or b" %s " % name in header.words for name in names.values()):
        return _remembered(command, prefix)
    return header


def _remembered(command: Sequence[str], prefix: str) -> Header | None:
    key = cache.key("header", [*command], prefix, inputs.surroundings(prefix, command))
    stored = cache.fetch(key)
    if stored is None:
        cache.store(key, _WANTED)
        return None
    if stored != _WANTED:
        return Header(*marshal.loads(stored))
    started, header = time.time(), _make(command, prefix.encode(errors="surrogateescape"))
    inputs.keep(key, marshal.dumps(tuple(header)), header.read, command, started)
    return header


def _make(command: Sequence[str], prefix: bytes) -> Header:
    # The cache compares the files' contents, so clang need not compare their times.
    action = toolchain.direct("-fno-pch-timestamp", "-emit-pch", "-o", "-")
    action += ["-fsyntax-only", "-fpch-instantiate-templates", "-iquote", ".", "-cuid=0", "-"]
    with tempfile.NamedTemporaryFile(prefix="anyhip-") as depends:
        try:
            made = toolchain.run([*command, *inputs.recording(depends.name), *action], prefix)
        except CompileError:
            return Header(b"", [], b"")
        read = [*inputs.dependencies(depends.name)]
    texts = [prefix, " ".join(command).encode(errors="replace"), *map(inputs.contents, read)]
    words = b" ".join({word for text in texts for word in _WORD.findall(text)})
    return Header(made.data, read, b" %s " % words, made.log)
