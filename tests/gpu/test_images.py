"""The driver reads an image without knowing its length, so a truncated one must not get there."""

import struct

import pytest

from anyhip.backend.cuda.images import require_whole
from anyhip.base.errors import Error, Status

ELF = (
    b"\x7fELF".ljust(32, b"\0")
    + struct.pack("<QQ6xHHHH2x", 0, 64, 56, 0, 64, 1)
    + struct.pack("<4xI16xQQ24x", 1, 128, 16)
    + bytes(16)
)
FAT = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 24) + bytes(24)


@pytest.mark.parametrize("image", [ELF, FAT], ids=["cubin", "fat binary"])
def test_every_truncation_is_refused(image):
    assert require_whole(image) is image
    for length in range(len(image)):
        with pytest.raises(Error) as refusal:
            require_whole(image[:length])
        assert refusal.value.status == Status.hipErrorInvalidImage


def test_text_must_be_ptx():
    assert require_whole(b"// kernels\n.version 7.0\n")
    with pytest.raises(Error, match="no code bundle, PTX"):
        require_whole(b"hello")
