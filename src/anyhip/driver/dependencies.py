"""Tells make and ccache what only a file's device passes read. They learn the rest from clang."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from anyhip.compiler import header_libraries, toolchain
from anyhip.compiler.frontend.inputs import prerequisites

_SYSTEM_FOLDERS = ("/usr/include", "/usr/lib", "/usr/local/include")


def add_to_file(path: str, read: Sequence[str], flags: Sequence[str]) -> None:
    if read and os.path.isfile(path):
        Path(path).write_bytes(add_to_rule(Path(path).read_bytes(), read, flags))


def add_to_rule(text: bytes, read: Sequence[str], flags: Sequence[str]) -> bytes:
    """A make rule from the host pass with these flags, and the files that it lacks."""
    rule, *phony = re.split(r"(?<!\\)\n", os.fsdecode(text), maxsplit=1)
    known = {os.path.normpath(path) for path in prerequisites(rule)}
    added = [path for path in read if os.path.normpath(path) not in known]
    if {"-MM", "-MMD"} & set(flags):
        named = (after for flag, after in pairwise(flags) if flag in ("-isystem", "-idirafter"))
        ours = toolchain.INCLUDE, os.path.dirname(toolchain.ZIG), *header_libraries.folders()
        system = tuple(os.path.realpath(each) + "/" for each in (*named, *ours, *_SYSTEM_FOLDERS))
        added = [path for path in added if not os.path.realpath(path).startswith(system)]
    words = [re.sub(r"([ #])", r"\\\1", path).replace("$", "$$") for path in added]
    lines = [" \\\n  ".join([rule, *words]) + "\n", *phony]
    return os.fsencode("".join(lines + [f"{word}:\n" for word in words if "-MP" in flags]))


def trailer(device_digest: bytes, read: Sequence[str], host_text: bytes) -> bytes:
    """What follows the host pass's preprocessed text. ccache hashes it, and the files it names."""
    named = re.findall(rb'^# \d+ "(.*)"', host_text, re.MULTILINE)
    known = {os.path.abspath(path) for path in set(named)}
    added = [path for path in map(os.fsencode, read) if os.path.abspath(path) not in known]
    markers = (b'# 1 "%s"\n' % re.sub(rb'(["\\])', rb"\\\1", path) for path in added)
    return b"".join(markers) + b"#pragma anyhip device_passes %s\n" % device_digest.hex().encode()
