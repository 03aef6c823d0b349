PAGE: int

def map_pages(size: int) -> int:
    """The address of new zeroed pages, or 0 if the kernel refuses."""

def unmap_pages(address: int, size: int) -> None: ...
def is_mapped(address: int, size: int) -> bool:
    """Whether the process has a mapping at every one of these addresses."""

def pack(
    target: int, source: int, width: int, height: int, depth: int, row: int, slice: int
) -> None:
    """Copy pitched host memory into rows that follow each other with no gap."""

def clear(address: int, size: int) -> None: ...
def store(address: int, word: int) -> None:
    """Write a pointer into host memory."""
