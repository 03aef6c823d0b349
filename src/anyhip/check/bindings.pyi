from collections.abc import Iterable
from typing import NamedTuple, final

ENDED: int
CALL_BEGAN: int
BEGIN_RECORD: int  # Host functions that take a record. This one marks what is written or not.
END_RECORD: int  # This one ends it.
CALL_RECORD: int  # This one first calls the record's function.
ON_FAULT: int
SLICE_BYTES: int  # Pinned and managed memory is mapped in these.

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

@final
class Fresh:
    """Marks an allocation as unwritten, once. That also ends the `earlier` ones there."""

    def __init__(self, address: int, size: int, earlier: list[Fresh]) -> None: ...
    def apply(self) -> None: ...
    def cancel(self) -> None: ...
    def is_done(self) -> bool: ...
    def is_pending(self) -> bool:
        """Whether a command that has not begun would still apply it."""

@final
class Heap:
    """The blocks that kernels hold of one device's heap."""

    def clear(self) -> None: ...

def add_fresh(record: int, fresh: Fresh) -> None: ...
def add_transfer(record: int, *numbers: int) -> None:
    """The target, the source or 0, the three sizes, and the target's and the source's pitches."""

def set_up_launch(
    record: int,
    finds_races: bool,
    in_lockstep: bool,
    heap: Heap,
    heap_limit: int,
    pointers: Iterable[tuple[int, int, int]],
) -> None:
    """Each pointer is its offset among the arguments, and its allocation's start and end."""

class ThreadReport(NamedTuple):
    """A `Finding` of native/threads/launch.hpp."""

    problem: int
    sites: tuple[bytes, bytes]
    threads: tuple[int, int]
    space: int
    address: int
    size: int
    array: tuple[int, int]
    level: int
    barrier_rank: int

class Extreme(NamedTuple):
    """A thread whose address at one site was the highest or the lowest."""

    line: bytes
    flags: int
    address: int
    thread: int

class HostAccess(NamedTuple):
    thread: int
    flags: int
    stack: bytes
    bytes: Bytes

@final
class Ending:
    """What a launch did. For other commands it is empty."""

    sites: list[tuple[bytes, Bytes]]
    @property
    def shadow_bytes(self) -> int: ...
    def reports(self) -> list[ThreadReport]: ...
    def extremes(self) -> list[Extreme]: ...

def take_entries() -> list[tuple[int, int, Ending, HostAccess | None]]:
    """For each: what happened, and the serial of its command."""

def entries_evaluated() -> None: ...
def await_entries() -> bool:
    """Block until there are entries. False once the journal is closed."""

def close_journal() -> None: ...
def call_stack() -> bytes:
    """This thread's return addresses, the innermost first."""

def locate(address: int) -> tuple[str, int]:
    """The file that code was loaded from, and its address there."""

def prepare_watching() -> None: ...
def map_host_slice(start: int) -> None: ...
def unmap_host_slice(start: int) -> None: ...
def reserve_twins(address: int, size: int) -> None: ...
def unreserve_twins(address: int, size: int) -> None: ...
def wrap_library_calls() -> None:
    """Let the I/O and MPI calls of the modules that are loaded now use protected pages."""

def track_unwritten() -> None: ...
def mark_written(address: int, size: int) -> None: ...
def map_closed(address: int, size: int, descriptor: int, offset: int) -> None: ...
def set_device_pages(start: int, end: int, is_open: bool) -> None: ...
def open_pages(start: int, end: int) -> None: ...
def protect_pages(start: int, end: int, from_reads: bool) -> None: ...
def adopt_pages(start: int, end: int) -> None: ...
def discard_pages(start: int, end: int) -> None: ...
def read(address: int, size: int) -> bytes: ...
def differences(address: int, before: bytes) -> Bytes:
    """The bytes from the address on that no longer hold what they did."""

def words(data: bytes, least: int, end: int) -> list[int]:
    """The aligned 64-bit words of the data that lie in a range."""
