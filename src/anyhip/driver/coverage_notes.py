"""`--coverage` for host code. Clang writes its notes as GCC 11 did, and gcov reads only its own."""

import os
import struct
from pathlib import Path

from anyhip.compiler import toolchain

_FUNCTION, _LINES = 0x01000000, 0x01450000
_WORD = struct.Struct("<I")


def flags(stem: str, gcc_version: tuple[int, int]) -> list[str]:
    """Clang is told of a temporary output, so the files need their names."""
    major, minor = gcc_version
    tag = f"{chr(ord('A') + major // 10)}{major % 10}{minor}*"
    stem = os.path.abspath(stem)
    files = f"-coverage-notes-file={stem}.gcno", f"-coverage-data-file={stem}.gcda"
    return toolchain.direct(*files, f"-coverage-version={tag}")


def convert(stem: str, gcc_version: tuple[int, int]) -> None:
    """Since GCC 12 the header has a checksum, lengths count bytes, and strings have no padding."""
    path = Path(f"{stem}.gcno")
    if gcc_version[0] < 12 or not path.exists():
        return
    old = _Reader(path.read_bytes())
    parts = [old.words(3), bytes(4)]
    old.string()  # Clang's "." for the folder that the sources' paths start from.
    parts += [_string(os.getcwdb()), old.words(1)]
    while not old.is_at_end() and (tag := old.number()):
        body = _record(tag, _Reader(old.words(old.number())))
        parts += [_WORD.pack(tag), _WORD.pack(len(body)), body]
    path.write_bytes(b"".join(parts))


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def is_at_end(self) -> bool:
        return self._at >= len(self._data)

    def words(self, count: int) -> bytes:
        self._at += 4 * count
        return self._data[self._at - 4 * count : self._at]

    def number(self) -> int:
        return int.from_bytes(self.words(1), "little")

    def string(self) -> bytes:
        """In the new form."""
        return _string(self.words(self.number()).rstrip(b"\0"))

    def rest(self) -> bytes:
        return self._data[self._at :]


def _string(text: bytes) -> bytes:
    return _WORD.pack(len(text) + 1) + text + b"\0" if text else bytes(4)


def _record(tag: int, old: _Reader) -> bytes:
    if tag == _FUNCTION:  # Its ids, its name, whether it is artificial, its file, and its place.
        return old.words(3) + old.string() + old.words(1) + old.string() + old.rest()
    if tag != _LINES:
        return old.rest()
    body = old.words(1)  # A block, then line numbers. A file's name follows each 0.
    while not old.is_at_end():
        line = old.number()
        body += _WORD.pack(line) + (b"" if line else old.string())
    return body
