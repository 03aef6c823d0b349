"""The caller's memory and functions, by address. Null is refused wherever a byte would move."""

from collections.abc import Sequence

def view(address: int, size: int) -> memoryview: ...
def read(address: int, size: int) -> bytes: ...
def read_mapped(address: int, size: int) -> bytes:
    """Like `read`, but it stops short at memory that is not mapped."""

def write(address: int, data: bytes | bytearray | memoryview) -> None: ...
def string(address: int) -> str: ...
def keep(text: str) -> int:
    """The address of a C string that lasts as long as the process."""

def address_of(data: bytes | bytearray | memoryview) -> int:
    """Where a buffer that is not empty starts."""

def numbers(address: int, count: int, code: str = "Q") -> list[int]:
    """An array of pointers, or of the integers with this struct code: i, I, q or Q."""

def write_numbers(address: int, values: Sequence[int], code: str = "Q") -> None: ...
def call(function: int, first: int = 0, second: int = 0, third: int = 0) -> int:
    """Call a C function of up to three integers or pointers, without the GIL. It may be void."""
