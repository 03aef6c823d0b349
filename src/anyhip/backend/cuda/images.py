"""Checks on other compilers' images. The driver takes no length, and trusts their headers."""

from __future__ import annotations

import struct

from anyhip.base import elf
from anyhip.base.errors import Error, Status

_ELF_CODE_AND_TABLES = range(1, 8)  # The section types that always have bytes in the file.
_FAT_MAGIC = b"\x50\xed\x55\xba"
_FAT_HEADER = struct.Struct("<6xHQ")  # The header's size and the payload's.


def require_whole(image: bytes) -> bytes:
    """The image, if it is PTX text or a cubin or fat binary that is not cut short."""
    try:
        whole = _extent(image) <= len(image)
    except struct.error:
        whole = False
    if not whole:
        raise _invalid("it is cut short")
    return image


def _extent(image: bytes) -> int:
    if image.startswith(_FAT_MAGIC):
        return int(sum(_FAT_HEADER.unpack_from(image)))
    if image.startswith(elf.MAGIC):
        stored = (each for each in elf.sections(image) if each.kind in _ELF_CODE_AND_TABLES)
        return max([elf.end_of_tables(image), *(each.offset + each.size for each in stored)])
    if b".version" not in image.partition(b"\0")[0]:
        raise _invalid("it is no code bundle, PTX, cubin or fat binary")
    return 0


def _invalid(reason: str) -> Error:
    return Error(f"not a usable image: {reason}", Status.hipErrorInvalidImage)
