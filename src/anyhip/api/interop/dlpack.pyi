from typing import final

def give(
    owner: object,
    address: int,
    device: tuple[int, int],
    kind: tuple[int, int],
    shape: tuple[int, ...],
    versioned: bool,
    read_only: bool,
    copied: bool,
) -> object:
    """A capsule of C-ordered memory, which keeps `owner` alive until its consumer lets go."""

@final
class Tensor:
    """Takes over a capsule, and calls its deleter when dropped."""

    address: int
    device: tuple[int, int]  # DLPack's device type, and the ordinal.
    kind: tuple[int, int]  # DLPack's type code and bits. Vector elements have 0 bits.
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # In elements.
    read_only: bool
    copied: bool  # The memory is not the array's own.

    def __new__(cls, capsule: object) -> Tensor: ...

class Viewable:
    """Offers the buffer of what the subclass's `_host_view()` returns."""

def host_address(array: object) -> int:
    """Where a host array starts. NumPy's `ctypes.data` takes twenty times as long."""
