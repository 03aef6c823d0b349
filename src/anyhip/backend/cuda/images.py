"""Checks on other compilers' images. The driver takes no length, and trusts their headers."""

from __future__ import annotations

import struct

from anyhip.base.errors import Error, Status

_ELF_MAGIC = b"\x7fELF"
_ELF_TABLES = struct.Struct("<32xQQ6xHHHH")  # Offsets, then each table's entry size and count.
_ELF_SECTION = struct.Struct("<4xI16xQQ")  # Type, offset and size.
_ELF_CODE_AND_TABLES = range(1, 8)  # The section types that always have bytes in the file.
_FAT_MAGIC = b"\x50\xed\x55\xba"
_FAT_HEADER = struct.Struct("<6xHQ")  # The header's size and the payload's.


def require_whole(image: bytes) -> bytes:
    """The image, if it is PTX text or a cubin or fat binary that is not cut short."""
    try:
        whole = _extent(image) <= len(image)
    except (struct.error, OverflowError):
        whole = False
    if not whole:
        raise _invalid("it is cut short")
    return image


def _extent(image: bytes) -> int:
    if image.startswith(_FAT_MAGIC):
        return int(sum(_FAT_HEADER.unpack_from(image)))
    if image.startswith(_ELF_MAGIC):
        segments, sections, *sizes = _ELF_TABLES.unpack_from(image)
        segment_size, segment_count, section_size, section_count = sizes
        ends = [segments + segment_size * segment_count, sections + section_size * section_count]
        for index in range(section_count):
            kind, offset, size = _ELF_SECTION.unpack_from(image, sections + index * section_size)
            if kind in _ELF_CODE_AND_TABLES:
                ends.append(offset + size)
        return int(max(ends))
    if b".version" not in image.partition(b"\0")[0]:
        raise _invalid("it is no code bundle, PTX, cubin or fat binary")
    return 0


def _invalid(reason: str) -> Error:
    return Error(f"not a usable image: {reason}", Status.hipErrorInvalidImage)
