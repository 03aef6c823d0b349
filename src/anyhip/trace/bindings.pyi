def now() -> int:
    """`time.monotonic_ns`."""

def untrack(thing: object) -> None:
    """Spare the cycle collector an object that it tracks, and that is part of no cycle."""
