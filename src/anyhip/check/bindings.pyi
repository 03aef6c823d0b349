from typing import final

ENDED: int
CALL_BEGAN: int
END_RECORD: int  # Host functions that take a record. This one only ends it.
CALL_RECORD: int  # This one first calls the record's function.
ON_FAULT: int

@final
class Bytes:
    """An unchanging set of addresses. It is made as `depth` layers of `height` rows."""

    start: int
    end: int
    def __init__(
        self,
        address: int = 0,
        width: int = 0,
        height: int = 1,
        depth: int = 1,
        row: int = 0,
        layer: int = 0,
    ) -> None: ...
    def count(self) -> int: ...
    def __or__(self, other: Bytes) -> Bytes: ...
    def __sub__(self, other: Bytes) -> Bytes: ...
    def __and__(self, other: Bytes) -> Bytes: ...

def new_record(serial: int, function: int = 0, argument: int = 0) -> int:
    """The address of a record, which is also the pool of a launch."""

def take_entries() -> list[
    tuple[int, int, list[tuple[bytes, Bytes]], tuple[int, bytes, Bytes] | None]
]:
    """For each: what, the serial, a launch's sites, and a host access's flags, stack and bytes."""

def entries_evaluated() -> None: ...
def await_entries() -> bool:
    """Block until there are entries. False once the journal is closed."""

def close_journal() -> None: ...
def call_stack() -> bytes:
    """This thread's return addresses, the innermost first."""

def locate(address: int) -> tuple[str, int]:
    """The file that code was loaded from, and its address there."""

def open_host_region() -> None: ...
def open_pages(start: int, end: int) -> None: ...
def protect_pages(start: int, end: int, from_reads: bool) -> None: ...
def adopt_pages(start: int, end: int) -> None: ...
def discard_pages(start: int, end: int) -> None: ...
def read(address: int, size: int) -> bytes: ...
def differences(address: int, before: bytes) -> Bytes:
    """The bytes from the address on that no longer hold what they did."""

def words(data: bytes, least: int, end: int) -> list[int]:
    """The aligned 64-bit words of the data that lie in a range."""
