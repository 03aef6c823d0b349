"""Module images, which C passes as a bare address, or as a file."""

from __future__ import annotations

from struct import unpack_from

from anyhip.base import elf
from anyhip.base.errors import Error, Status
from anyhip.capi.bridge import raw
from anyhip.compiler.bundle import MAGIC, TEXT_MAGIC, Bundle

_NVIDIA_FAT_BINARY = b"\x50\xed\x55\xba"
_HEAD = 64
_STEP = 1 << 20
_LONGEST = 1 << 32


def parse(data: bytes) -> Bundle | bytes:
    """A bundle, or what another compiler made for NVIDIA: PTX, a cubin or a fat binary."""
    if data.startswith((MAGIC, TEXT_MAGIC)):
        return Bundle.parse(data)
    if data.startswith((elf.MAGIC, _NVIDIA_FAT_BINARY)):
        if len(data) < _binary_length(data):
            raise _invalid("it is cut short")
        return data
    text = data.partition(b"\0")[0]
    if b".version" not in text:
        raise _invalid("it is no bundle, PTX, cubin or fat binary")
    return text


def read_file(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}", Status.hipErrorFileNotFound) from None


def read(address: int) -> Bundle | bytes:
    """The image in memory. Its own header gives its length, which is not trusted to be mapped."""
    head = raw.read_mapped(address, _HEAD)
    if head.startswith(MAGIC):
        length = bundle_length(address)
    elif head.startswith((elf.MAGIC, _NVIDIA_FAT_BINARY)):
        length = _binary_length(head)
    else:
        return parse(_read(address, _LONGEST, text=True))
    if length > _LONGEST or not raw.read_mapped(address + length - 1, 1):
        raise _invalid("it is cut short")
    return parse(_read(address, length, text=False))


def bundle_length(address: int) -> int:
    return Bundle.length(lambda offset, size: raw.read_mapped(address + offset, size))


def has_wide_warps(address: int) -> bool:
    """Whether the image in memory is a bundle that was built for warps of 64."""
    try:
        return 64 in Bundle.warp_sizes(lambda offset, size: raw.read_mapped(address + offset, size))
    except Error:
        return False  # Loading it will say why.


def _read(address: int, length: int, text: bool) -> bytes:
    parts = []
    for offset in range(0, length, _STEP):
        parts.append(raw.read_mapped(address + offset, min(_STEP, length - offset)))
        if len(parts[-1]) < _STEP or (text and b"\0" in parts[-1]):
            break
    return b"".join(parts)


def _binary_length(head: bytes) -> int:
    if len(head) < _HEAD:
        raise _invalid("it is cut short")
    if head.startswith(_NVIDIA_FAT_BINARY):
        return int(sum(unpack_from("<HQ", head, 6)))
    return elf.end_of_tables(head)  # A cubin ends with them.


def _invalid(reason: str) -> Error:
    return Error(f"not a usable module image: {reason}", Status.hipErrorInvalidImage)
