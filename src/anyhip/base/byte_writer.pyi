def blank(size: int) -> bytes:
    """New zeros, which the functions below may write to until anyone else sees them."""

def put_number(packed: bytes, offset: int, code: int, value: object) -> bool:
    """Store a plain int or float as this `struct` character would. False leaves it to `struct`."""

def put_bytes(packed: bytes, offset: int, data: bytes) -> None: ...
